package pixels

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"image"
	"math"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/vitshield/vitshield/internal/scanline"
)

// noise has the same pixels as the fixture script's.
func noise(width, height int) *image.RGBA {
	m := image.NewRGBA(image.Rect(0, 0, width, height))
	for i := range 3 * width * height {
		v := uint32(i) * 2654435761
		m.Pix[i/3*4+i%3], m.Pix[i/3*4+3] = byte((v^v>>15)*2246822519>>24), 255
	}
	return m
}

func rgb(m *image.RGBA) []byte {
	var out []byte
	for p := range slices.Chunk(m.Pix, 4) {
		out = append(out, p[:3]...)
	}
	return out
}

func digest(img image.Image) string {
	sum := sha256.Sum256(rgb(must(ToRGBA(img))))
	return hex.EncodeToString(sum[:8])
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func records[T any](t *testing.T, name string) (all []T) {
	t.Helper()
	if err := json.Unmarshal(must(os.ReadFile("testdata/"+name)), &all); err != nil || len(all) == 0 {
		t.Fatalf("%s: %d records, error %v", name, len(all), err)
	}
	return all
}

func wantError(t *testing.T, name string, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("%s: got error %v, want one with %q", name, err, text)
	}
}

// eachPath runs test with the assembly on four threads, and without it on one.
func eachPath(t *testing.T, test func(t *testing.T)) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4))
	defer func(ours, theirs bool) { vectors, scanline.Vectors = ours, theirs }(vectors, scanline.Vectors)
	t.Run("fastest", test)
	vectors, scanline.Vectors = false, false
	runtime.GOMAXPROCS(1)
	t.Run("portable", test)
}

func TestResizeEqualsPillow(t *testing.T) {
	cases := records[struct {
		Width, Height    int
		Preprocess       Preprocess
		Resized, Cropped string
	}](t, "resize.json")
	eachPath(t, func(t *testing.T) {
		var r Resizer
		for _, c := range cases {
			img, p := noise(c.Width, c.Height), c.Preprocess
			resized, cropped := must(p.Resize(img)), must(p.Apply(img))
			if digest(resized.Round()) != c.Resized || digest(cropped.Round()) != c.Cropped || !cropped.isEightBit(t.Context()) {
				t.Errorf("%+v: differs from Pillow", c)
			}
			for name, same := range map[string]image.Image{"its float twin": FromImage(img), "its own resize": resized} {
				got := make([]float32, len(cropped.Pix))
				if err := r.Apply(got, p, same); err != nil || !slices.Equal(got, cropped.Pix) {
					t.Errorf("%+v: %s gives other pixels (error %v)", c, name, err)
				}
			}
		}
	})
}

func TestShrinkingAntialiases(t *testing.T) {
	board := image.NewGray(image.Rect(0, 0, 448, 448))
	for i := range board.Pix {
		board.Pix[i] = byte((i + i/448) % 2 * 255)
	}
	got := must(Preprocess{Width: 224, Height: 224}.Apply(board))
	if lo, hi := slices.Min(got.Pix), slices.Max(got.Pix); lo < 0.48 || hi > 0.52 {
		t.Errorf("a one-pixel checkerboard shrinks to values from %v to %v, want grey", lo, hi)
	}
}

// The float path must be the linear map that Taps describes, or gradients through a resize would be those of another one.
func TestFloatsAreResizedUnroundedByTaps(t *testing.T) {
	img := FromImage(noise(41, 29))
	for i, v := range img.Pix {
		img.Pix[i] = 0.3 + 0.4*v // far enough from 0 and 1 that nothing is clipped
	}
	for f := range Filter(len(filters)) {
		p := Preprocess{Width: 10, Height: 30, ResizeWidth: 15, ResizeHeight: 37, Filter: f}
		across, down := f.Taps(41, 15), f.Taps(29, 37)
		want := make([]float32, 3*10*30)
		for i := range want {
			x, y := i/3%10+2, i/30+3
			for j := range down.Count[y] {
				for k := range across.Count[x] {
					want[i] += down.Weights[y*down.Stride+j] * across.Weights[x*across.Stride+k] * img.row(down.Start[y] + j)[3*(across.Start[x]+k)+i%3]
				}
			}
		}
		got := must(p.Apply(img))
		if diff := cmp.Diff(want, got.Pix, cmpopts.EquateApprox(0, 1e-6)); diff != "" {
			t.Errorf("%v: %s", f, diff)
		}
		if !cmp.Equal(got, must(p.Apply(must(p.Resize(img))))) {
			t.Errorf("%v: resizing first changes the result", f)
		}
		if diff := cmp.Diff(want, must(p.Apply(img.Round())).Pix, cmpopts.EquateApprox(0, 2.0/255)); diff != "" {
			t.Errorf("%v: far from the 8-bit result: %s", f, diff)
		}
		identity := Taps{Start: []int{0, 1, 2}, Count: []int{1, 1, 1}, Weights: []float32{1, 1, 1}, Stride: 1}
		if diff := cmp.Diff(identity, f.Taps(3, 3)); diff != "" {
			t.Errorf("%v: %s", f, diff)
		}
	}
}

func TestOvershootIsClipped(t *testing.T) {
	edge := &Image{Pix: []float32{-3e-8, 0, 0, 0, 0, 0.001, 1, 1, 1, 1, 1, 1 + 2e-7}, Width: 4, Height: 1}
	got := must(Preprocess{Width: 16, Height: 2, Filter: Lanczos}.Apply(edge))
	if lo, hi := slices.Min(got.Pix), slices.Max(got.Pix); lo != 0 || hi != 1 {
		t.Errorf("values run from %v to %v, want 0 to 1", lo, hi)
	}
}

func TestWarmResizerAllocatesNothing(t *testing.T) {
	unrounded := FromImage(noise(90, 70))
	unrounded.Pix[0] = 0.001
	images := append(everyType(image.Rect(0, 0, 50, 40)), noise(250, 200), noise(40, 300), unrounded)
	images = append(images, Crop(OnBackground(images[1], image.White), image.Rect(3, 3, 45, 39)))
	p := Preprocess{Width: 32, Height: 32, ResizeWidth: 36, ResizeHeight: 36, Filter: Bicubic}
	var r Resizer
	dst := make([]float32, 3*32*32)
	allocations := testing.AllocsPerRun(3, func() {
		for _, img := range images {
			if err := r.Apply(dst, p, img); err != nil {
				t.Fatal(err)
			}
		}
	})
	if allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func TestBadImagesAreErrors(t *testing.T) {
	pixel := func(v float32) *Image { return &Image{Pix: []float32{0, v, 0}, Width: 1, Height: 1} }
	p := Preprocess{Width: 4, Height: 4, ShortSide: 4}
	for _, c := range []struct {
		img  image.Image
		want string
	}{
		{nil, "nil"},
		{(*Image)(nil), "nil"},
		{(*image.RGBA)(nil), "nil"},
		{&image.RGBA{}, "empty"},
		{&Image{Width: -2, Height: -2, Pix: make([]float32, 12)}, "empty"},
		{&Image{Width: 2, Height: 2, Pix: make([]float32, 11)}, "needs 12 values"},
		{pixel(float32(math.NaN())), "NaN"},
		{pixel(-1.7), "not normalised"},
		{pixel(255), "[0,1]"},
		{image.Black, "too large"},
		{image.NewGray(image.Rect(0, 0, 1, 60000)), "aspect ratio"},
	} {
		_, err := p.Apply(c.img)
		wantError(t, "Apply", err, c.want)
		_, err = p.Resize(c.img)
		wantError(t, "Resize", err, c.want)
		wantError(t, "Resizer.Apply", new(Resizer).Apply(make([]float32, 48), p, c.img), c.want)
		wantError(t, "EncodePNG", EncodePNG(nil, c.img), c.want)
		wantError(t, "FromImage", Validate(FromImage(c.img)), "empty")
	}
	wantError(t, "short dst", new(Resizer).Apply(make([]float32, 47), p, noise(4, 4)), "48 values")
}

func TestLayoutLimits(t *testing.T) {
	for want, p := range map[string]Preprocess{
		"not positive":          {},
		"limit of 8192":         {Width: 4, Height: 4, ShortSide: 1 << 30},
		"both":                  {Width: 4, Height: 4, ResizeWidth: 4, ResizeHeight: 4, ShortSide: 4},
		"resize to 8x0":         {Width: 4, Height: 4, ResizeWidth: 8},
		"short side of 3":       {Width: 4, Height: 2, ShortSide: 3},
		"unknown resize filter": {Width: 4, Height: 4, Filter: 9},
		"would be resized":      {Width: 4, Height: 4, ShortSide: 1024},
	} {
		_, _, err := p.Layout(1, 200)
		wantError(t, "Layout", err, want)
	}
	for _, size := range []image.Point{{11648, 8736}, {16320, 12240}, {60000, 2000}} {
		if _, _, err := (Preprocess{Width: 384, Height: 384, ShortSide: 384}).Layout(size.X, size.Y); err != nil {
			t.Errorf("a camera's %v: %v", size, err)
		}
	}
}

func TestPreprocessAsJSON(t *testing.T) {
	want := Preprocess{Width: 224, Height: 192, ShortSide: 248, Filter: Bicubic, RoundCrop: true}
	text := must(json.Marshal(want))
	var got Preprocess
	if err := json.Unmarshal([]byte(strings.Replace(string(text), `"bicubic"`, `"BICUBIC"`, 1)), &got); err != nil || got != want {
		t.Errorf("%s came back as %+v, error %v", text, got, err)
	}
	wantError(t, "a misspelt filter", json.Unmarshal([]byte(`{"filter":"cubic"}`), &got), "bicubic")
}
