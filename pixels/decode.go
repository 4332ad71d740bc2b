package pixels

import (
	"fmt"
	"image"
	_ "image/jpeg" // format
	"image/png"
	"io"
	"os"
	"path/filepath"
	"strings"
)

// Open reads an image file.
func Open(path string) (image.Image, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	img, err := Decode(f)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return img, nil
}

// Decode reads an image.
func Decode(r io.Reader) (image.Image, error) {
	img, _, err := image.Decode(r)
	if err != nil {
		return nil, err
	}
	return newSource(img).upright(1), nil
}

// IsImage reports whether a file has an image's extension or signature.
func IsImage(name string, head []byte) bool {
	ext := strings.ToLower(filepath.Ext(name))
	return ext == ".png" || ext == ".jpg" || ext == ".jpeg" || strings.HasPrefix(string(head), "\x89PNG")
}

// EncodePNG writes img as a PNG file.
func EncodePNG(w io.Writer, img image.Image) error {
	return (&png.Encoder{CompressionLevel: png.BestSpeed}).Encode(w, newSource(img).upright(1))
}
