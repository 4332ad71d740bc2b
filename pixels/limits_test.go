package pixels

import (
	"bytes"
	"encoding/binary"
	"errors"
	"image"
	"image/jpeg"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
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
		file = append(append(file, data[scan+scanHeaderBytes:len(data)-1]...), 0xd0+byte(i%8))
	}
	file[len(file)-1] = 0xd9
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
		var err error
		if taken := allocated(func() { _, err = Open(path) }); taken > 1<<20 || !errors.Is(err, ErrTooLarge) {
			t.Errorf("%s took %d bytes, with error %v", name, taken, err)
		}
	}
}

func TestACallersLimits(t *testing.T) {
	files := fixtures()
	for _, c := range []struct {
		name       string
		fits, less Decoder
	}{
		{"420.jpg", Decoder{MaxPixels: 37 * 21}, Decoder{MaxPixels: 37*21 - 1}},
		{"alpha.png", Decoder{MaxPixels: 15}, Decoder{MaxPixels: 14}},
		{"moving-1.gif", Decoder{MaxPixels: 5 * 120}, Decoder{MaxPixels: 5*120 - 1}},
		{"moving-lossy.webp", Decoder{MaxFrames: 5}, Decoder{MaxFrames: 4}},
		{"restart-rows.jpg", Decoder{Budget: NewBudget(2 << 20)}, Decoder{Budget: NewBudget(3 * 403 * 411)}},
		{"cmyk.jpg", Decoder{MaxFileBytes: int64(len(files["cmyk.jpg"]))}, Decoder{MaxFileBytes: 600}},
	} {
		for _, wrap := range []func(io.Reader) io.Reader{iotest.HalfReader, func(r io.Reader) io.Reader { return r }} {
			if _, err := c.fits.Decode(t.Context(), wrap(bytes.NewReader(files[c.name]))); err != nil {
				t.Errorf("%s within %+v: %v", c.name, c.fits, err)
			}
			if _, err := c.less.Decode(t.Context(), wrap(bytes.NewReader(files[c.name]))); !errors.Is(err, ErrTooLarge) {
				t.Errorf("%s past %+v: error %v", c.name, c.less, err)
			}
		}
	}
	for _, d := range []Decoder{
		{MaxPixels: -1}, {MaxPixels: MaxPixels + 1}, {MaxFileBytes: -1}, {MaxFrames: -1}, {Budget: NewBudget(0)},
		{Formats: []Format{{Name: "AVIF"}}},
	} {
		if _, err := d.Decode(t.Context(), bytes.NewReader(files["420.jpg"])); err == nil {
			t.Errorf("%+v is accepted", d)
		}
	}
}

func TestTinyFilesOfVastImagesAreRefusedBeforeAllocating(t *testing.T) {
	for _, path := range must(filepath.Glob("testdata/cases/*0mp*")) {
		var err error
		if taken := allocated(func() { _, err = Open(path) }); err == nil || taken > 1<<20 {
			t.Errorf("%s took %d bytes, with error %v", path, taken, err)
		}
	}
}

func TestEveryPhonesPhotographIsWithinTheLimits(t *testing.T) {
	const fileBytes = 150 << 20
	f := &file{data: stripedJPEG(16320, 12240), limits: Decoder{MaxPixels: MaxPixels, MaxFrames: 1}}
	if err := inspectJPEG(t.Context(), f); err != nil || fileBytes+3*f.pixels()+f.working > DefaultBudget {
		t.Errorf("200 megapixels need %d bytes to work in, with error %v", f.working, err)
	}
}

// The budget is only as good as the cost that is worked out from the headers.
func TestImagesTakeNoMoreThanTheyClaim(t *testing.T) {
	const bookkeeping = 1 << 17
	files := fixtures()
	files["large.jpg"] = stripedJPEG(2000, 1504)
	for name, data := range files {
		var release func()
		d := Decoder{Budget: NewBudget(DefaultBudget)}
		taken := allocated(func() { _, release, _ = d.Hold(t.Context(), bytes.NewReader(data)) })
		release()
		d.Budget = NewBudget(max(taken-bookkeeping, 1))
		if _, err := d.Decode(t.Context(), bytes.NewReader(data)); err == nil {
			t.Errorf("%s takes %d bytes, and passes a smaller budget", name, taken)
		}
		if name == "large.jpg" && taken > 4*2000*1504 {
			t.Errorf("a JPEG takes %d bytes, which is over 4 a pixel", taken)
		}
	}
}

func allocated(work func()) int64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return int64(after.TotalAlloc - before.TotalAlloc)
}
