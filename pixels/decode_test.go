package pixels

import (
	"archive/zip"
	"bytes"
	"encoding/binary"
	"image"
	"image/color"
	"io/fs"
	"os"
	"path/filepath"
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

// A summary is what Pillow shows for a file: digests of its stored colours and, unless Pillow errs, of it on white.
type summary struct {
	Name, Digest, White string
	Width, Height       int
}

func (s summary) check(t *testing.T, img image.Image, err error) {
	t.Helper()
	switch {
	case err != nil || img.Bounds() != image.Rect(0, 0, s.Width, s.Height):
		t.Errorf("%s: want a %dx%d image, got another or error %v", s.Name, s.Width, s.Height, err)
	case digest(img) != s.Digest:
		t.Errorf("%s: differs from Pillow", s.Name)
	case s.White != "" && digest(OnBackground(img, color.White)) != s.White:
		t.Errorf("%s: differs from Pillow on white", s.Name)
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
	}
	for _, s := range records[summary](t, "formats.json") {
		img, err := Open(filepath.Join(root, "formats", s.Name))
		if want, ok := refused[s.Name]; ok {
			wantError(t, s.Name, err, want)
		} else if a, ok := img.(*Animation); ok {
			s.check(t, a.Image, err)
		} else {
			s.check(t, img, err)
		}
	}
	for _, s := range records[framesSummary](t, "formats-frames.json") {
		s.check(t, must(Open(filepath.Join(root, "formats", s.Name))))
	}
}

func TestFilesFromTheFieldEqualPillow(t *testing.T) {
	for _, s := range records[summary](t, "cases.json") {
		img, err := Open("testdata/cases/" + s.Name)
		s.check(t, img, err)
	}
}

func TestAHostsOwnWebPEqualsOurs(t *testing.T) {
	files := fixtures()
	for _, name := range []string{"lossy.webp", "lossy-even.webp", "alpha.webp", "turn1.webp"} {
		theirs, _, err := image.Decode(bytes.NewReader(files[name]))
		if err != nil {
			t.Fatal(err)
		}
		ours := must(decodeBytes(files[name]))
		if digest(theirs) != digest(ours) || HasTransparency(theirs) != HasTransparency(ours) {
			t.Errorf("%s: image.Decode gives other pixels", name)
		}
	}
}

func TestOpenNamesTheFileAndTheCause(t *testing.T) {
	files := fixtures()
	pngHeader := func(width, height uint64) []byte {
		header := append(binary.BigEndian.AppendUint64(nil, width<<32|height), 8, 2, 0, 0, 0)
		return appendChunk([]byte("\x89PNG\r\n\x1a\n"), "IHDR", header)
	}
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
		"huger.png":   {pngHeader(255, 1677721600), "too large"},
	}
	for kind, want := range map[string]string{
		"avif": "AVIF", "jpeg2000": "JPEG 2000", "ico": "ICO", "ppm": "PNM", "qoi": "QOI", "dds": "DDS", "pcx": "PCX", "sgi": "SGI", "eps": "EPS",
	} {
		cases[kind+".jpg"] = refusal{files["other."+kind], want + " images are not supported"}
	}
	for name, data := range files {
		if strings.HasPrefix(name, "frames") {
			cases[name] = refusal{data, "several pages"}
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
}

func TestCutOffFiles(t *testing.T) {
	files := fixtures()
	for _, name := range []string{"420.jpg", "progressive.jpg", "alpha.png", "transparent.gif", "lossy.webp", "alpha.bmp", "alpha.tiff"} {
		data := files[name]
		for size := 18; size < len(data); size++ {
			img, err := decodeBytes(data[:size])
			if err == nil && digest(img) == digest(must(decodeBytes(data))) {
				continue // every pixel is there
			}
			if err == nil || !strings.Contains(err.Error(), "cut off") {
				t.Errorf("%d of the %d bytes of %s: error %v", size, len(data), name, err)
				break
			}
		}
	}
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

func TestAHostCanSizeEveryFormat(t *testing.T) {
	files := fixtures()
	for _, name := range []string{"turn1.jpg", "alpha.png", "transparent.gif", "alpha.webp", "alpha.bmp", "alpha.tiff"} {
		if config, _, err := image.DecodeConfig(bytes.NewReader(files[name])); err != nil || config.Width != 5 {
			t.Errorf("%s: a width of %d, and error %v", name, config.Width, err)
		}
	}
}
