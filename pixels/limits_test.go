package pixels

import (
	"bytes"
	"encoding/binary"
	"image"
	"image/jpeg"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
)

// stripedJPEG returns a file of any height, as a camera lays it out, at the cost of encoding 16 rows. Its left half is black and its right white.
func stripedJPEG(width, height int) []byte {
	strip := image.NewRGBA(image.Rect(0, 0, width, 16))
	for i := range strip.Pix {
		strip.Pix[i] = byte(i / 4 % width / (width / 2) * 255)
	}
	var encoded bytes.Buffer
	must(0, jpeg.Encode(&encoded, strip, nil))
	data := encoded.Bytes()
	frame, scan := bytes.Index(data, []byte("\xff\xc0")), bytes.Index(data, []byte("\xff\xda"))
	binary.BigEndian.PutUint16(data[frame+5:], uint16(height))
	const scanHeaderBytes = 14
	interval := binary.BigEndian.AppendUint16([]byte("\xff\xdd\x00\x04"), uint16(width/16))
	file := slices.Concat(data[:scan], interval, data[scan:][:scanHeaderBytes])
	for i := range height / 16 {
		file = append(append(file, data[scan+scanHeaderBytes:len(data)-1]...), restartMarker(i))
	}
	file[len(file)-1] = markerEOI
	return file
}

func TestAHundredMegapixelPhotographWorks(t *testing.T) {
	if build, ok := debug.ReadBuildInfo(); ok && slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		t.Skip("the race detector would take gigabytes")
	}
	img := must(decodeBytes(stripedJPEG(12288, 8192)))
	small := must(Preprocess{Width: 224, Height: 224, ShortSide: 256, Filter: Bicubic}.Apply(img))
	if left, right := small.Pix[0], small.Pix[len(small.Pix)-1]; img.Bounds().Size() != image.Pt(12288, 8192) || left != 0 || right != 1 {
		t.Errorf("the size is %v, and the corners are %g and %g", img.Bounds().Size(), left, right)
	}
}

func TestLimitsAreRefusedBeforeAllocating(t *testing.T) {
	files, dir := fixtures(), t.TempDir()
	patched := func(name string, at int, content string) []byte {
		copy(files[name][at:], content)
		return files[name]
	}
	pngOf := func(size string) []byte {
		return appendChunk([]byte("\x89PNG\r\n\x1a\n"), "IHDR", []byte(size+"\x10\x06\x00\x00\x00"))
	}
	tiffSide := func(tag string) string { return tag + "\x04\x00\x01\x00\x00\x00\x80\x3e\x00\x00" }
	for name, data := range map[string][]byte{
		"huge.png":  pngOf("\x00\x00\x3e\x80\x00\x00\x3e\x80"),
		"strip.png": pngOf("\x00\x00\x00\x64\x00\x0f\x42\x40"),
		"huge.jpg":  patched("420.jpg", bytes.Index(files["420.jpg"], []byte("\xff\xc0"))+5, "\x3e\x80\x3e\x80"),
		"huge.gif":  patched("transparent.gif", 6, "\x80\x3e\x80\x3e"),
		"huge.bmp":  patched("alpha.bmp", 18, "\x80\x3e\x00\x00\x80\x3e\x00\x00"),
		"huge.webp": patched("lossy.webp", 26, "\x80\x3e\x80\x3e"),
		"huge.tiff": patched("alpha.tiff", 10, tiffSide("\x00\x01")+tiffSide("\x01\x01")),
		"long.png":  files["alpha.png"],
	} {
		path := filepath.Join(dir, name)
		must(0, os.WriteFile(path, data, 0o600))
		if strings.HasPrefix(name, "long") {
			must(0, os.Truncate(path, MaxFileBytes+1))
		}
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := Open(path)
		runtime.ReadMemStats(&after)
		if wantError(t, name, err, "limit"); after.TotalAlloc-before.TotalAlloc > 1<<20 {
			t.Errorf("%s took %d bytes to refuse", name, after.TotalAlloc-before.TotalAlloc)
		}
	}
}

// FuzzDecode reaches what FuzzInspect doesn't: the cutting of JPEG files, whose goroutines no recovery covers, and the conversions.
func FuzzDecode(f *testing.F) {
	for _, data := range fixtures() {
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if c, _, err := image.DecodeConfig(bytes.NewReader(data)); err == nil && int64(c.Width)*int64(c.Height) > 1<<20 {
			t.Skip("valid, but slow")
		}
		if img, err := decodeBytes(data); err == nil && (Validate(img) != nil || !img.(*image.RGBA).Opaque()) {
			t.Errorf("decoded to an image of %v that is invalid or not opaque", img.Bounds())
		}
	})
}
