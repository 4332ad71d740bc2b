package pixels

import (
	"bytes"
	"errors"
	"image"
	"image/color"
	"image/color/palette"
	"image/draw"
	"image/png"
	"io"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

// everyType returns noise, alpha included, in each of the standard library's types.
func everyType(r image.Rectangle) []image.Image {
	grain := rgb(noise(2*r.Dx(), r.Dy()))
	var all []image.Image
	for _, m := range []draw.Image{
		image.NewRGBA(r), image.NewNRGBA(r), image.NewRGBA64(r), image.NewNRGBA64(r),
		image.NewGray(r), image.NewGray16(r), image.NewCMYK(r), image.NewPaletted(r, palette.WebSafe[:20]),
	} {
		draw.Draw(m, r, &image.NRGBA{Pix: grain, Stride: 4 * r.Dx(), Rect: r}, r.Min, draw.Src)
		all = append(all, m)
	}
	for ratio := range image.YCbCrSubsampleRatio410 + 1 {
		m := image.NewNYCbCrA(r, ratio)
		copy(m.Y, grain)
		copy(m.Cb, grain[7:])
		copy(m.Cr, grain[19:])
		all = append(all, m, &m.YCbCr)
	}
	return all
}

// foreign hides an image's type.
type foreign struct{ image.Image }

func TestFastPathsAgreeWithAt(t *testing.T) {
	for _, r := range []image.Rectangle{image.Rect(0, 0, 9, 7), image.Rect(3, 5, 80, 12), image.Rect(-5, -3, 6, 4)} {
		for _, img := range everyType(r) {
			tolerance := 0.0
			switch m := img.(type) {
			case *image.NYCbCrA:
				continue // it shares its planes with the next one
			case *image.YCbCr: // At repeats chroma, which equals interpolating only where it is flat
				tolerance = 1.01 / 255
				if m.SubsampleRatio != image.YCbCrSubsampleRatio444 {
					copy(m.Cb, bytes.Repeat([]byte{90}, len(m.Cb)))
					copy(m.Cr, bytes.Repeat([]byte{170}, len(m.Cr)))
				}
			}
			if diff := cmp.Diff(FromImage(foreign{img}), FromImage(img), cmpopts.EquateApprox(0, tolerance)); diff != "" {
				t.Errorf("%T in %v: %s", img, r, diff)
			}
		}
	}
}

func TestCropsOfEveryTypeAgreeWithTheWhole(t *testing.T) {
	for _, img := range append(everyType(image.Rect(0, 0, 101, 9)), everyType(image.Rect(3, 5, 103, 13))...) {
		whole := FromImage(img)
		eachPath(t, func(t *testing.T) {
			for _, width := range []int{1, 2, 34, 35, 96, 100} {
				p := Preprocess{Width: width, Height: 5, ResizeWidth: whole.Width, ResizeHeight: whole.Height}
				if !cmp.Equal(must(p.Apply(img)).Round().Pix, must(p.Apply(whole)).Round().Pix, cmp.Comparer(bytes.Equal)) {
					t.Errorf("%T in %v: a crop %d wide differs", img, img.Bounds(), width)
				}
			}
		})
	}
}

func TestColourRules(t *testing.T) {
	for name, c := range map[string]struct {
		img  draw.Image
		in   color.Color
		want []byte
	}{
		"transparent red":   {image.NewNRGBA(image.Rect(0, 0, 1, 1)), color.NRGBA{R: 255}, []byte{255, 0, 0}},
		"premultiplied red": {image.NewRGBA(image.Rect(0, 0, 1, 1)), color.RGBA{R: 128, A: 128}, []byte{255, 0, 0}},
		"cyan ink":          {image.NewCMYK(image.Rect(0, 0, 1, 1)), color.CMYK{C: 255}, []byte{0, 255, 255}},
		"16-bit mid-grey":   {image.NewGray16(image.Rect(0, 0, 1, 1)), color.Gray16{Y: 32768}, []byte{128, 128, 128}},
	} {
		c.img.Set(0, 0, c.in)
		if got := rgb(FromImage(c.img).Round()); !bytes.Equal(got, c.want) {
			t.Errorf("%s is %v, want %v", name, got, c.want)
		}
	}
}

func TestImageIsAnImage(t *testing.T) {
	m := &Image{Pix: []float32{0, 1, 51.0 / 255, 0.4 / 255, 0.6 / 255, -3e-8}, Width: 2, Height: 1}
	got := []color.Color{m.At(0, 0), m.At(1, 0), m.At(2, 0)}
	want := []color.Color{color.RGBA64{0, 0xffff, 0x3333, 0xffff}, color.RGBA64{103, 154, 0, 0xffff}, color.RGBA64{}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff([]byte{0, 255, 51, 255, 0, 1, 0, 255}, m.Round().Pix); diff != "" {
		t.Error(diff)
	}
	if clone := FromImage(m); !cmp.Equal(m, clone) || &clone.Pix[0] == &m.Pix[0] {
		t.Error("FromImage must copy an Image unrounded")
	}
}

func TestEncodePNG(t *testing.T) {
	for _, img := range append(everyType(image.Rect(3, 5, 12, 9)), noise(1, 1), FromImage(noise(200, 150))) {
		var file bytes.Buffer
		if err := EncodePNG(&file, img); err != nil {
			t.Fatal(err)
		}
		if digest(must(png.Decode(&file)).(*image.RGBA)) != digest(FromImage(img).Round()) {
			t.Errorf("%T came back changed", img)
		}
	}
	for _, room := range []int{0, 40, 70000} {
		if err := EncodePNG(&fullDisk{room}, noise(200, 150)); !errors.Is(err, io.ErrShortWrite) {
			t.Errorf("with room for %d bytes: error %v", room, err)
		}
	}
}

type fullDisk struct{ room int }

func (d *fullDisk) Write(p []byte) (int, error) {
	if d.room -= len(p); d.room < 0 {
		return 0, io.ErrShortWrite
	}
	return len(p), nil
}
