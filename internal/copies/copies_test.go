package copies

import (
	"bytes"
	"image"
	"image/jpeg"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/vitshield/vitshield/pixels"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestAPictureSavedAgainOrResizedIsACopy(t *testing.T) {
	photo := must(pixels.Open("../../cmd/vitshield/demo.jpg"))
	var file bytes.Buffer
	must(0, jpeg.Encode(&file, photo, &jpeg.Options{Quality: 60}))
	smaller := must(pixels.Preprocess{Width: 120, Height: 100, Filter: pixels.Bilinear}.Apply(photo))
	other := image.NewGray(photo.Bounds())
	var set Set
	for i, img := range []image.Image{photo, other, must(pixels.Decode(&file)), smaller} {
		if got := set.Add(must(Of(img))); got != (i > 1) {
			t.Errorf("image %d is a copy: %v", i, got)
		}
	}
}

// nearPrints are flat, with a step in them, so that many pairs lie at the tolerance and across the edges of cells.
func nearPrints(n int) []Print {
	random := rand.New(rand.NewPCG(1, 2))
	prints := make([]Print, n)
	for i := range prints {
		upper, lower := random.IntN(70), random.IntN(70)
		for j := range prints[i] {
			prints[i][j] = uint8([]int{upper, lower}[2*j/len(Print{})])
		}
	}
	return prints
}

func TestGroupsEqualsComparingEveryPair(t *testing.T) {
	prints := nearPrints(400)
	want := make([]int, len(prints))
	for i := range want {
		want[i] = i
	}
	for changed := true; changed; {
		changed = false
		for i := range prints {
			for j := range prints {
				if want[j] < want[i] && prints[i].alike(&prints[j]) {
					want[i], changed = want[j], true
				}
			}
		}
	}
	groups := len(slices.Compact(slices.Sorted(slices.Values(want))))
	if got := Groups(prints); !slices.Equal(got, want) || groups < 20 || groups > 300 {
		t.Errorf("got %v, want the %d groups of %v", got, groups, want)
	}
}
