package pixels

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	// A host's image.DecodeConfig knows every format that this package reads.
	_ "image/gif"
	_ "image/jpeg"
	_ "image/png"

	_ "golang.org/x/image/tiff" // likewise
)

// HeadBytes is how much of a file's start [IsImage] needs to know every signature.
const HeadBytes = 512

type format struct {
	name       string
	extensions string                 // separated by spaces
	matches    func(head []byte) bool // nil for a format with no signature
	inspect    inspector              // nil for one that is only recognised
}

// formats has camera raw ahead of TIFF, whose signature some raw files extend.
var formats = []format{
	{"JPEG", "jpg jpeg jpe jfif jif pjpeg pjp mpo", starts("\xff\xd8\xff"), inspectJPEG},
	{"PNG", "png apng", starts("\x89PNG"), inspectPNG},
	{"GIF", "gif", starts("GIF87a", "GIF89a"), inspectGIF},
	{"WebP", "webp", starts("RIFF????WEBP"), inspectWebP},
	{"BMP", "bmp dib", starts("BM?????????????\x00\x00\x00"), inspectBMP},
	{"camera raw", "3fr arw cr2 cr3 crw dcr dng erf iiq kdc mef mos mrw nef nrw orf pef raf raw rw2 rwl sr2 srf srw x3f",
		starts("II*\x00????CR\x02", "II????HEAPCCDR", "????ftypcrx ", "FUJIFILMCCD-RAW", "IIRO\x08\x00", "IIU\x00", "\x00MRM", "FOVb"), nil},
	{"TIFF", "tif tiff", starts("II*\x00", "MM\x00*"), inspectTIFF},
	{"BigTIFF", "btf tf8", starts("II+\x00", "MM\x00+"), nil},
	{"AVIF", "avif avifs", starts("????ftypavif", "????ftypavis"), nil},
	{"HEIC", "heic heics heif heifs hif", starts("????ftyphei", "????ftyphev", "????ftypmif", "????ftypmsf1"), nil},
	{"JPEG XL", "jxl", starts("\xff\x0a", "\x00\x00\x00\x0cJXL "), nil},
	{"JPEG 2000", "jp2 j2k j2c jpc jpf jpx", starts("\xff\x4f\xff\x51", "\x00\x00\x00\x0cjP  "), nil},
	{"JPEG XR", "jxr wdp hdp", starts("II\xbc\x01"), nil},
	{"SVG", "svg svgz", func(head []byte) bool { return hasTag(head, "<svg", "<!doctype svg") && !isHTML(head) }, nil},
	{"PSD", "psd psb", starts("8BPS\x00"), nil},
	{"XCF", "xcf", starts("gimp xcf "), nil},
	{"ICO", "ico cur", starts("\x00\x00\x01\x00?\x00???\x00", "\x00\x00\x02\x00?\x00???\x00"), nil},
	{"ICNS", "icns", starts("icns\x00"), nil},
	{"PNM", "pnm pbm pgm ppm pam pfm", isPNM, nil},
	{"QOI", "qoi", starts("qoif\x00"), nil},
	{"OpenEXR", "exr", starts("v/1\x01"), nil},
	{"Radiance HDR", "hdr", starts("#?RADIANCE", "#?RGBE"), nil},
	{"DDS", "dds", starts("DDS |\x00"), nil},
	{"DICOM", "dcm dicom", starts(strings.Repeat("?", 128) + "DICM"), nil},
	{"FITS", "fits", starts("SIMPLE  = "), nil},
	{"EPS", "eps", starts("%!PS-Adobe-?.? EPSF", "\xc5\xd0\xd3\xc6"), nil},
	{"PCX", "pcx", starts("\x0a\x05\x01"), nil},
	{"SGI", "sgi", starts("\x01\xda\x00", "\x01\xda\x01"), nil},
	{"TGA", "tga", nil, nil},
}

// IsImage reports whether a file has an image's extension, in any case, or starts as an image does. Formats that [Decode]
// refuses count, so that a scan reports such files instead of passing over them. head is the file's first [HeadBytes] bytes.
func IsImage(name string, head []byte) bool {
	return bySignature(head) != nil || byExtension(name) != nil
}

func bySignature(head []byte) *format {
	return findFormat(func(f format) bool { return f.matches != nil && f.matches(head) })
}

func byExtension(name string) *format {
	extension := strings.ToLower(strings.TrimPrefix(filepath.Ext(name), "."))
	return findFormat(func(f format) bool { return slices.Contains(strings.Fields(f.extensions), extension) })
}

func findFormat(is func(format) bool) *format {
	if i := slices.IndexFunc(formats, is); i >= 0 {
		return &formats[i]
	}
	return nil
}

// identify returns the format of a file that can be decoded, or says what the file is instead.
func identify(name string, head []byte, plugged []Format) (*format, error) {
	const readable = "JPEG, PNG, GIF, WebP, BMP or TIFF"
	f, named := bySignature(head), byExtension(name)
	for _, p := range plugged {
		if (f == nil || f.inspect == nil) && p.matcher()(head) {
			return &format{name: p.Name, inspect: p.inspect}, nil
		}
	}
	switch {
	case len(head) == 0:
		return nil, errors.New("the file is empty")
	case starts("version https://git-lfs")(head):
		return nil, errors.New("a Git LFS pointer, not an image: run `git lfs pull`")
	case isHTML(head):
		return nil, errors.New("an HTML page, not an image: the download may have failed")
	case starts("\x00\x05\x16\x07")(head):
		return nil, errors.New("macOS metadata (AppleDouble), not an image: `dot_clean` removes such files")
	case starts("%PDF-")(head):
		return nil, errors.New("a PDF document, not an image")
	case named != nil && named.inspect == nil && (f == nil || f.name == "TIFF"): // most raw formats are TIFF files inside
		f = named
	case f == nil:
		return nil, errors.New("not an image: the file doesn't start as " + readable + " does")
	}
	if f.inspect == nil {
		return nil, fmt.Errorf("%s images are not supported: convert this one to %s", f.name, readable)
	}
	return f, nil
}

// starts returns a test for any of the patterns, in which ? stands for any byte.
func starts(patterns ...string) func(head []byte) bool {
	return func(head []byte) bool {
		return slices.ContainsFunc(patterns, func(pattern string) bool {
			for i := range len(pattern) {
				if i >= len(head) || pattern[i] != '?' && pattern[i] != head[i] {
					return false
				}
			}
			return true
		})
	}
}

func isHTML(head []byte) bool { return hasTag(head, "<!doctype html", "<html", "<head", "<body") }

// hasTag reports whether head is markup that holds one of the tags.
func hasTag(head []byte, tags ...string) bool {
	head = bytes.TrimLeft(head, "\ufeff \t\r\n")
	return bytes.HasPrefix(head, []byte("<")) &&
		slices.ContainsFunc(tags, func(tag string) bool { return bytes.Contains(bytes.ToLower(head), []byte(tag)) })
}

// isPNM wants a number or a comment after the magic word, which by itself starts ordinary text too.
func isPNM(head []byte) bool {
	if !starts("P1", "P2", "P3", "P4", "P5", "P6", "P7", "Pf", "PF")(head) {
		return false
	}
	words := bytes.Fields(head)
	if len(words) < 3 || len(words[0]) != 2 {
		return false
	}
	return starts("#", "WIDTH")(words[1]) || len(bytes.Trim(slices.Concat(words[1], words[2]), "0123456789")) == 0
}
