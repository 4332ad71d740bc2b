package pixels

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/vitshield/vitshield/internal/jpeg"
)

func from(data []byte, mark string) []byte { return data[bytes.LastIndex(data, []byte(mark)):] }

// before puts extra ahead of the last mark in data.
func before(data []byte, mark string, extra []byte) []byte {
	return slices.Insert(slices.Clone(data), len(data)-len(from(data, mark)), extra...)
}

func TestFilesOnWhichDecodersDisagreeAreRefused(t *testing.T) {
	const scan, end, pngEnd = "\xff\xda", "\xff\xd9", "\x00\x00\x00\x00IEND"
	files := fixtures()
	plain, layered, png := files["420.jpg"], files["progressive.jpg"], files["transparent.png"]
	coarse := slices.Clone(files["dense.jpg"])
	copy(from(coarse, "\xff\xdb")[5:], bytes.Repeat([]byte{255}, 64))
	retagged := func(old, tag uint16) []byte {
		entry := func(tag uint16) []byte { return append(binary.LittleEndian.AppendUint16(nil, tag), 3, 0) }
		return bytes.Replace(files["tiles.tif"], entry(old), entry(tag), 1)
	}
	outside := dots([]int{0, 1}, 0, 0)
	outside[6] = 1
	doubled := append(slices.Clone(files["lossy.webp"]), files["lossy.webp"][12:]...)
	binary.LittleEndian.PutUint32(doubled[4:], uint32(len(doubled)-8))
	cases := map[string][]byte{
		"a second scan":            before(plain, end, from(plain, scan)),
		"a repeated refinement":    before(layered, end, from(layered, scan)),
		"a scan behind junk":       before(layered, end, slices.Concat([]byte("\xff\xcc\x00\x02"), from(layered, scan))),
		"a second frame header":    before(plain, end, from(plain, "\xff\xc0")[:19]),
		"a late JFIF marker":       before(files["rgb.jpg"], end, plain[2:20]),
		"a missing scan":           before(layered, scan, []byte(end)),
		"overflow":                 coarse,
		"a late palette":           before(png, pngEnd, appendChunk(nil, "PLTE", []byte{1, 2, 3})),
		"late transparency":        before(files["turn1.png"], pngEnd, appendChunk(nil, "tRNS", make([]byte, 6))),
		"a second header":          slices.Concat(png[:33], png[8:]),
		"strips and tiles":         retagged(tagTileBytes, tagStripOffsets),
		"a tag with two values":    retagged(tagColourModel, tagBits),
		"a frame outside":          outside,
		"two pictures in one WebP": doubled,
	}
	for _, path := range must(filepath.Glob("testdata/cases/two-faced-*")) {
		cases[path] = must(os.ReadFile(path))
	}
	for name, data := range cases {
		if _, err := decodeBytes(data); !errors.Is(err, jpeg.ErrAmbiguous) {
			t.Errorf("%s: error %v", name, err)
		}
	}
}

func TestDataInPlaceOfAnEndMarkerIsForgiven(t *testing.T) {
	files := fixtures()
	want := digest(must(decodeBytes(files["420.jpg"])))
	trailer := make([]byte, 200_000)
	for seed := range byte(20) {
		must(rand.NewChaCha8([32]byte{seed}).Read(trailer))
		data := slices.Concat(bytes.TrimSuffix(files["420.jpg"], []byte("\xff\xd9")), trailer[:10_000*int(seed)])
		if img, err := decodeBytes(data); err != nil || digest(img) != want {
			t.Errorf("with %d bytes in all: other pixels, or error %v", len(data), err)
		}
	}
}

func TestTooManyScansAreRefused(t *testing.T) {
	data := fixtures()["tall-spectral.jpg"]
	data = slices.Clone(data[:bytes.Index(data, []byte("\xff\xda"))])
	for i := range byte(2 * 63) {
		data = append(data, 0xff, 0xda, 0, 8, 1, 1+i/63, 0, 1+i%63, 1+i%63, 0)
	}
	_, err := decodeBytes(data)
	wantError(t, "126 scans", err, "100 scans")
}

func TestCorruptPNGPixelsAreRefused(t *testing.T) {
	data := fixtures()["alpha.png"]
	data[len(data)-17]++ // the last byte of zlib's checksum
	_, err := decodeBytes(data)
	wantError(t, "a wrong checksum", err, "damaged")
}
