package pixels

import (
	"image"
	"image/color"
	"io"
	"math"
	"reflect"
	"testing"
)

// holed has no colour in its middle.
type holed struct{ image.Image }

func (h holed) At(x, y int) color.Color {
	if x == 4 && y == 4 {
		return nil
	}
	return h.Image.At(x, y)
}

func wantMalformed(t *testing.T, name string, img image.Image) {
	t.Helper()
	p := Preprocess{Width: 4, Height: 4}
	_, err := p.Apply(img)
	wantError(t, name+", Apply", err, "malformed")
	_, err = p.Resize(img)
	wantError(t, name+", Resize", err, "malformed")
	wantError(t, name+", Resizer", new(Resizer).Apply(make([]float32, 48), p, img), "malformed")
	wantError(t, name+", EncodePNG", EncodePNG(io.Discard, img), "malformed")
	wantError(t, name+", FromImage", Validate(FromImage(img)), "empty")
}

func TestShortPlanesAndBadStridesAreErrors(t *testing.T) {
	for _, img := range everyType(image.Rect(3, 5, 12, 14)) {
		value := reflect.ValueOf(img).Elem()
		for _, field := range reflect.VisibleFields(value.Type()) {
			name := value.Type().Name() + "." + field.Name
			v := value.FieldByIndex(field.Index)
			switch was := v.Interface().(type) {
			case []byte:
				v.SetBytes(was[: len(was)-1 : len(was)-1])
				wantMalformed(t, name, img)
				v.SetBytes(was)
			case int:
				for _, stride := range []int{-was, 0, was - 1, was + 1, math.MaxInt} {
					v.SetInt(int64(stride))
					wantMalformed(t, name, img)
				}
				v.SetInt(int64(was))
			}
		}
		if err := Validate(img); err != nil {
			t.Errorf("a sound %T: %v", img, err)
		}
	}
}

func TestOtherMalformedImagesAreErrors(t *testing.T) {
	r := image.Rect(0, 0, 9, 9)
	pastPalette := image.NewPaletted(r, color.Palette{color.Black})
	pastPalette.Pix[40] = 1
	oddRatio := image.NewYCbCr(r, image.YCbCrSubsampleRatio444)
	oddRatio.SubsampleRatio = 9
	for name, img := range map[string]image.Image{
		"an index past the palette": pastPalette,
		"no palette":                image.NewPaletted(r, nil),
		"a nil colour":              image.NewPaletted(r, color.Palette{color.Black, nil}),
		"an unknown ratio":          oddRatio,
		"a wrapped nil":             foreign{},
		"a wrapped short image":     foreign{&image.RGBA{Pix: make([]byte, 40), Stride: 36, Rect: r}},
		"a hole":                    holed{noise(9, 9)},
	} {
		wantMalformed(t, name, img)
	}
}
