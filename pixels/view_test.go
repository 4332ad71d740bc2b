package pixels

import (
	"crypto/sha256"
	"fmt"
	"image"
	"image/color"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestCompositingEqualsPillow(t *testing.T) {
	ramp, under := image.NewNRGBA(image.Rect(0, 0, 256, 256)), noise(256, 256).Pix
	for i := range 256 * 256 {
		level := byte(i)
		copy(ramp.Pix[4*i:], []byte{level, 255 - level, level / 2, byte(i / 256)})
		under[4*i+3] = level
		over((*[4]byte)(under[4*i:]), [4]byte(ramp.Pix[4*i:]))
	}
	for _, s := range records[summary](t, "composites.json") {
		got := fmt.Sprintf("%.8x", sha256.Sum256(under))
		if s.Name != "noise" {
			page := color.RGBA{A: 255}
			must(fmt.Sscanf(s.Name, "#%02x%02x%02x", &page.R, &page.G, &page.B))
			got = digest(OnBackground(ramp, page))
		}
		if got != s.Digest {
			t.Errorf("on %s: differs from Pillow", s.Name)
		}
	}
}

func TestHasTransparencyFindsOnePixel(t *testing.T) {
	r := image.Rect(2, 3, 9, 8)
	faint := color.NRGBA{A: 254}
	for _, img := range []interface {
		image.Image
		Set(x, y int, c color.Color)
	}{
		image.NewRGBA(r), image.NewNRGBA(r), image.NewRGBA64(r), image.NewNRGBA64(r),
		image.NewPaletted(r, color.Palette{color.Black, faint}),
	} {
		for i := range r.Dx() * r.Dy() {
			img.Set(r.Min.X+i%r.Dx(), r.Min.Y+i/r.Dx(), color.Black)
		}
		before := HasTransparency(img)
		img.Set(8, 7, faint)
		got := []bool{
			before, HasTransparency(img), HasTransparency(foreign{img}), HasTransparency(Crop(img, image.Rect(8, 7, 9, 8))),
			HasTransparency(Crop(img, image.Rect(0, 0, 8, 8))), HasTransparency(StoredColours(img)),
			HasTransparency(OnBackground(img, color.Transparent)),
		}
		if diff := cmp.Diff([]bool{false, true, true, true, false, false, false}, got); diff != "" {
			t.Errorf("%T: %s", img, diff)
		}
	}
}

func TestViewsNestAndEqualCopies(t *testing.T) {
	outer, inner := image.Rect(5, 6, 30, 19), image.Rect(2, 1, 21, 99)
	for _, img := range append(everyType(image.Rect(3, 5, 40, 20)), must(decodeBytes(fixtures()["420.jpg"]))) {
		area := inner.Add(outer.Min).Intersect(outer).Sub(img.Bounds().Min)
		want := digest(must(ToRGBA(OnBackground(img, color.White))).SubImage(area))
		early := Crop(Crop(OnBackground(img, color.White), outer), inner)
		late := OnBackground(OnBackground(Crop(Crop(img, outer), inner), color.White), color.Black)
		if digest(early) != want || digest(late) != want || late.Bounds() != area.Sub(area.Min) {
			t.Errorf("%T: a view differs from a copy", img)
		}
		switch img.(type) {
		case *image.YCbCr, *image.NYCbCrA: // At doesn't interpolate chroma
		default:
			if digest(foreign{late}) != want {
				t.Errorf("%T: a view's At differs from its rows", img)
			}
		}
		wantError(t, "a crop outside", Validate(Crop(img, image.Rect(90, 90, 99, 99))), "empty")
	}
}

func TestACropOfFloatsIsNotRounded(t *testing.T) {
	m := &Image{Pix: []float32{0, 0, 0, 0.001, 0.002, 0.003}, Width: 2, Height: 1}
	want := &Image{Pix: m.Pix[3:], Width: 1, Height: 1}
	if diff := cmp.Diff(want, Crop(OnBackground(m, color.White), image.Rect(1, 0, 2, 1))); diff != "" {
		t.Error(diff)
	}
}
