package testmodel

import (
	"fmt"
	"image"
	"image/color"
	"image/draw"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/vitshield/vitshield/internal/atomicfile"
	"github.com/vitshield/vitshield/pixels"
)

// Tints names classes that a tiny model can learn.
var Tints = []string{"blue", "green", "red"}

// Tinted returns a temporary folder with a folder for each of Tints, which holds n of Images with that tint.
func Tinted(tb testing.TB, n int, seed uint64) string {
	tb.Helper()
	const strength = 110
	dir := tb.TempDir()
	tints := []color.NRGBA{{0, 0, 255, strength}, {0, 255, 0, strength}, {255, 0, 0, strength}}
	for i, img := range Images(n*len(Tints), seed) {
		class := i % len(Tints)
		tinted := pixels.FromImage(img).Round()
		draw.Draw(tinted, tinted.Rect, image.NewUniform(tints[class]), image.Point{}, draw.Over)
		path := filepath.Join(dir, Tints[class], fmt.Sprintf("%03d.png", i))
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			tb.Fatal(err)
		}
		if err := atomicfile.Write(path, func(w io.Writer) error { return pixels.EncodePNG(w, tinted) }); err != nil {
			tb.Fatal(err)
		}
	}
	return dir
}
