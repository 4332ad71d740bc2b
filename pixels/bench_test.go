package pixels

import (
	"bytes"
	"image"
	"image/jpeg"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
	"time"
)

// photo returns gradients with grain, which compress about as a photograph does.
func photo(width, height int) *image.RGBA {
	m := image.NewRGBA(image.Rect(0, 0, width, height))
	rng := rand.New(rand.NewPCG(1, 2))
	for i := range width * height {
		x, y, grain := i%width, i/width, rng.IntN(16)
		copy(m.Pix[4*i:], []byte{byte(240*x/width + grain), byte(240*y/height + grain), byte((x+y)%240 + grain), 255})
	}
	return m
}

func encodeJPEG(t testing.TB, img image.Image) []byte {
	t.Helper()
	var b bytes.Buffer
	if err := jpeg.Encode(&b, img, &jpeg.Options{Quality: 90}); err != nil {
		t.Fatal(err)
	}
	return b.Bytes()
}

func BenchmarkStages(b *testing.B) {
	for _, size := range []image.Point{{500, 375}, {4000, 3000}} {
		img := photo(size.X, size.Y)
		data := encodeJPEG(b, img)
		decoded := must(decodeBytes(data))
		var r Resizer
		dst := make([]float32, 3*224*224)
		for _, stage := range []struct {
			name string
			run  func() error
		}{
			{"decode", func() error { _, err := Decode(bytes.NewReader(data)); return err }},
			{"bilinear", func() error { return r.Apply(dst, Preprocess{Width: 224, Height: 224}, decoded) }},
			{"bicubic", func() error {
				return r.Apply(dst, Preprocess{Width: 224, Height: 224, ShortSide: 248, Filter: Bicubic}, decoded)
			}},
			{"png", func() error { return EncodePNG(io.Discard, img) }},
		} {
			b.Run(size.String()+"/"+stage.name, func(b *testing.B) {
				for b.Loop() {
					if err := stage.run(); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}

// BenchmarkFile is this package's side of scripts/peers/images.py.
func BenchmarkFile(b *testing.B) {
	path := os.Getenv("IMAGE_FILE")
	if path == "" {
		b.Skip("IMAGE_FILE is not set")
	}
	var r Resizer
	dst := make([]float32, 3*224*224)
	b.ReportAllocs()
	var times []time.Duration
	for b.Loop() {
		start := time.Now()
		must(0, r.Apply(dst, Preprocess{Width: 224, Height: 224}, must(Open(path))))
		times = append(times, time.Since(start))
	}
	slices.Sort(times)
	b.ReportMetric(1000*times[len(times)/2].Seconds(), "median-ms")
}
