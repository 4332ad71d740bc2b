package pixels

import (
	"archive/zip"
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"image"
	"image/jpeg"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

// fixtures returns the files that Pillow wrote, by name.
func fixtures() map[string][]byte {
	archive := must(zip.OpenReader("testdata/files.zip"))
	defer archive.Close()
	files := map[string][]byte{}
	for _, f := range archive.File {
		files[f.Name] = must(fs.ReadFile(archive, f.Name))
	}
	return files
}

func decodeBytes(data []byte) (image.Image, error) { return Decode(bytes.NewReader(data)) }

// A summary is what Pillow shows for a file: a digest, or for JPEG some of the pixels.
type summary struct {
	Name, Digest, Samples string
	Width, Height         int
}

func (s summary) check(t *testing.T, img image.Image, err error) {
	t.Helper()
	const maxError, maxMeanError = 3, 0.25
	if err != nil || img.Bounds() != image.Rect(0, 0, s.Width, s.Height) {
		t.Errorf("%s: want a %dx%d image, got another or error %v", s.Name, s.Width, s.Height, err)
		return
	}
	m := img.(*image.RGBA)
	if !m.Opaque() || s.Digest != "" && digest(m) != s.Digest {
		t.Errorf("%s: differs from Pillow", s.Name)
	}
	samples, worst, sum := must(hex.DecodeString(s.Samples)), 0, 0
	for i, want := range samples {
		d := int(m.Pix[4*(i/3*104729%(s.Width*s.Height))+i%3]) - int(want)
		worst, sum = max(worst, d, -d), sum+max(d, -d)
	}
	if worst > maxError || float64(sum) > maxMeanError*float64(len(samples)) {
		t.Errorf("%s: differs from Pillow by %d levels at most, and %d in all over %d values", s.Name, worst, sum, len(samples))
	}
}

func TestDecodeEqualsPillow(t *testing.T) {
	files := fixtures()
	eachPath(t, func(t *testing.T) {
		for _, s := range records[summary](t, "files.json") {
			img, err := Decode(iotest.HalfReader(bytes.NewReader(files[s.Name])))
			s.check(t, img, err)
		}
	})
}

func TestOutsideFilesEqualPillow(t *testing.T) {
	root := os.Getenv("VITSHIELD_TEST_DATA")
	if root == "" {
		t.Skip("VITSHIELD_TEST_DATA is not set")
	}
	refused := map[string]string{
		"pillow/hopper.avif":    "AVIF",
		"pillow/hopper_jpg.tif": "JPEG compression inside TIFF",
		"pillow/iss634.gif":     "several frames",
		"pillow/iss634.webp":    "several frames",
	}
	for _, s := range records[summary](t, "formats.json") {
		img, err := Open(filepath.Join(root, "formats", s.Name))
		if want, ok := refused[s.Name]; ok {
			wantError(t, s.Name, err, want)
		} else {
			s.check(t, img, err)
		}
	}
}

func TestStripsEqualTheWholeJPEG(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
	for _, name := range []string{"restart-rows.jpg", "restart-blocks.jpg"} {
		data := fixtures()[name]
		f := file{data: data, decode: func() (image.Image, error) { return nil, io.ErrNoProgress }}
		if err := inspectJPEG(&f); err != nil {
			t.Fatal(err)
		}
		got, err := f.decode()
		if err != nil {
			t.Fatalf("%s was not cut into strips", name)
		}
		if digest(newSource(got).upright(1)) != digest(newSource(must(jpeg.Decode(bytes.NewReader(data)))).upright(1)) {
			t.Errorf("%s: the strips differ from the whole", name)
		}
	}
}

func TestOpenNamesTheFileAndTheCause(t *testing.T) {
	files := fixtures()
	pngHeader := func(width, height uint64) []byte {
		header := append(binary.BigEndian.AppendUint64(nil, width<<32|height), 8, 2, 0, 0, 0)
		return appendChunk([]byte("\x89PNG\r\n\x1a\n"), "IHDR", header)
	}
	scan := files["progressive.jpg"][bytes.LastIndex(files["progressive.jpg"], []byte{0xff, markerSOS}):]
	type refusal struct {
		data []byte
		want string
	}
	cases := map[string]refusal{
		"empty.jpg":   {nil, "empty"},
		"page.jpg":    {[]byte("\ufeff\r\n<!DOCTYPE HTML><html><svg>"), "HTML page"},
		"lfs.png":     {[]byte("version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n"), "Git LFS pointer"},
		"._a.jpg":     {[]byte("\x00\x05\x16\x07\x00\x02"), "macOS metadata"},
		"scan.png":    {[]byte("%PDF-1.7"), "PDF"},
		"text.png":    {[]byte("BMW and other cars"), "not an image"},
		"drawing.png": {[]byte(`<?xml version="1.0"?><svg/>`), "SVG"},
		"phone.jpg":   {[]byte("\x00\x00\x00\x18ftypheic"), "HEIC"},
		"a.NEF":       {files["turn1.tif"], "camera raw"},
		"a.tga":       {[]byte("\x00\x00\x0a"), "TGA"},
		"raw.tif":     {files["raw.tif"], "camera raw"},
		"jpeg.tif":    {files["jpeg.tif"], "JPEG compression"},
		"planar.tif":  {files["planar.tif"], "colour planes"},
		"huge.png":    {pngHeader(16000, 16000), "too large"},
		"strip.png":   {pngHeader(1, 60000), "aspect ratio"},
		"scans.jpg":   {slices.Concat(bytes.TrimSuffix(files["progressive.jpg"], scan), bytes.Repeat(scan[:len(scan)-2], 200)), "100 scans"},
	}
	if runtime.GOARCH == "amd64" { // where int has 32 bits, the decoder refuses this one in its own words
		cases["huger.png"] = refusal{pngHeader(255, 1677721600), "too large"}
	}
	for kind, want := range map[string]string{
		"avif": "AVIF", "jpeg2000": "JPEG 2000", "ico": "ICO", "ppm": "PNM", "qoi": "QOI", "dds": "DDS", "pcx": "PCX", "sgi": "SGI", "eps": "EPS",
	} {
		cases[kind+".jpg"] = refusal{files["other."+kind], want + " images are not supported"}
	}
	for name, data := range files {
		if strings.HasPrefix(name, "frames") {
			cases[name] = refusal{data, "several frames"}
		}
	}
	dir := t.TempDir()
	for name, c := range cases {
		path := filepath.Join(dir, name)
		if err := os.WriteFile(path, c.data, 0o600); err != nil {
			t.Fatal(err)
		}
		_, err := Open(path)
		wantError(t, name, err, path)
		wantError(t, name, err, c.want)
	}
	_, err := Open(dir)
	wantError(t, "a folder", err, "a folder")
	_, err = Open(filepath.Join(dir, "absent.png"))
	wantError(t, "no file", err, "absent.png")
	_, err = read(iotest.ErrReader(io.ErrNoProgress), "", MaxFileBytes+1)
	wantError(t, "a long file", err, "1024 MiB")
}

func TestCutOffFiles(t *testing.T) {
	files := fixtures()
	for _, name := range []string{"420.jpg", "progressive.jpg", "alpha.png", "transparent.gif", "lossy.webp", "alpha.bmp", "alpha.tiff"} {
		data := files[name]
		for size := 18; size < len(data)-1; size++ {
			_, err := decodeBytes(data[:size])
			if err == nil || !strings.Contains(err.Error(), "cut off") {
				t.Errorf("%d of the %d bytes of %s: error %v", size, len(data), name, err)
				break
			}
		}
	}
}

func TestDecoderPanicsAreErrors(t *testing.T) {
	broken := codec{config: func(io.Reader) (image.Config, error) { panic("index out of range") }}
	_, err := broken.read(nil)
	wantError(t, "a panic", err, "damaged")
}

// inspectAny walks data without the recovery that Decode has, so that a panic in this package's own parsers shows.
func inspectAny(data []byte) {
	if format, err := identify("", data); err == nil {
		f := file{data: slices.Clone(data)}
		if format.codec.inspect(&f) == nil {
			f.orientation()
		}
	}
}

func TestDamagedFilesNeverPanicTheParsers(t *testing.T) {
	for name, data := range fixtures() {
		rng := rand.New(rand.NewPCG(uint64(len(data)), 0))
		for range 100 {
			damaged := slices.Clone(data[:len(data)-rng.IntN(2)*rng.IntN(len(data))])
			damaged[rng.IntN(len(damaged))] = byte(rng.IntN(256))
			func() {
				defer func() {
					if r := recover(); r != nil {
						t.Errorf("%s as %x: %v", name, damaged, r)
					}
				}()
				inspectAny(damaged)
			}()
		}
	}
}

func FuzzInspect(f *testing.F) {
	for _, data := range fixtures() {
		f.Add(data)
	}
	f.Fuzz(func(_ *testing.T, data []byte) { inspectAny(data) })
}

func TestIsImage(t *testing.T) {
	for name, data := range fixtures() {
		if !IsImage("no extension", data[:min(len(data), HeadBytes)]) {
			t.Errorf("%s: signature not known", name)
		}
	}
	for _, name := range []string{"a.JPG", "b/c.Jpeg", "a.heic", "a.CR2", "a.svg", "a.jxl", "a.psd"} {
		if !IsImage(name, nil) {
			t.Errorf("%s: extension not known", name)
		}
	}
	for name, head := range map[string]string{
		"labels.csv": "file,label\n", "cars.txt": "BMW makes cars in Munich", "todo": "P1 fix the build", "png": "", "a.jpg.txt": "",
		"report.html": "<!doctype html><svg>", "clip.mp4": "\x00\x00\x00\x18ftypmp42", "a.wav": "RIFF\x00\x00\x00\x00WAVE",
		".DS_Store": "\x00\x00\x00\x01Bud1",
	} {
		if IsImage(name, []byte(head)) {
			t.Errorf("%s is taken for an image", name)
		}
	}
}
