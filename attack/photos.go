package attack

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"image"
	"io/fs"

	"github.com/vitshield/vitshield/dataset"
	"github.com/vitshield/vitshield/internal/work"
	"github.com/vitshield/vitshield/pixels"
)

// builtIn holds three CC0 photographs, from Pixabay (the zebra) and Pexels.
//
//go:embed photos/*.jpg
var builtIn embed.FS

// Photos are images that an attack opens when it needs them.
type Photos []func() (image.Image, error)

// photosAt returns the images under a path, or the built-in ones for none.
func (e Env) photosAt(path string) (photos Photos, err error) {
	if path != "" {
		samples, _, err := dataset.List([]string{path}, dataset.Options{Decoder: e.Decoder})
		for _, s := range samples {
			photos = append(photos, s.Open)
		}
		return photos, err
	}
	names, err := fs.Glob(builtIn, "*/*")
	for _, name := range names {
		photos = append(photos, func() (image.Image, error) {
			data, _ := builtIn.ReadFile(name) // Glob has just found it
			return pixels.Decode(bytes.NewReader(data))
		})
	}
	return photos, err
}

// Identity returns a digest of every image's pixels, or nothing if one can't be read.
func (p Photos) Identity() string {
	digest := sha256.New()
	for _, open := range p {
		img, err := open()
		if err != nil || pixels.Validate(img) != nil {
			return ""
		}
		fmt.Fprint(digest, img.Bounds().Size(), work.Digest(img))
	}
	return fmt.Sprintf("%d images %x", len(p), digest.Sum(nil)[:16])
}
