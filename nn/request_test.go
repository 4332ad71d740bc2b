//go:build unix

package nn_test

import (
	"image"
	"syscall"
	"testing"
	"time"

	"github.com/vitshield/vitshield/internal/testmodel"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/pixels"
	"github.com/vitshield/vitshield/vit"
)

// BenchmarkRequest reports what a request costs at low traffic, with the spinning that follows it. The models have seeded
// weights, so it downloads nothing. Compare -cpu 1 with -cpu 2.
func BenchmarkRequest(b *testing.B) {
	for _, size := range []struct {
		name  string
		heads int
	}{{"ViT-Ti", 3}, {"ViT-S", 6}, {"ViT-B", 12}} {
		c := testmodel.ViTConfig()
		c.Preprocess = pixels.Preprocess{Width: 224, Height: 224}
		c.PatchSize, c.Layers, c.Heads = 16, 12, size.heads
		c.Width, c.Hidden = 64*size.heads, 4*64*size.heads
		for _, p := range []nn.Precision{nn.F32, nn.BF16, nn.Int8} {
			b.Run(size.name+"/"+p.String(), func(b *testing.B) {
				m, err := vit.New(b.Context(), c, nn.Init(1, nn.FanIn), nn.LoadOptions{Precision: p})
				if err != nil {
					b.Fatal(err)
				}
				serveSlowly(b, m)
			})
		}
	}
}

func serveSlowly(b *testing.B, m nn.Model) {
	const pause = 10 * time.Millisecond
	tape, img := nn.NewTape(b.Context()), image.NewYCbCr(image.Rect(0, 0, 500, 375), image.YCbCrSubsampleRatio420)
	request := func() time.Duration {
		defer time.Sleep(pause)
		start := time.Now()
		tape.Reset(b.Context())
		if _, err := nn.Classify(tape, m, img); err != nil {
			b.Fatal(err)
		}
		return time.Since(start)
	}
	request()
	var latency time.Duration
	before := cpuTime(b)
	for b.Loop() {
		latency += request()
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(1e3*(cpuTime(b)-before).Seconds()/float64(b.N), "cpu-ms/request")
	b.ReportMetric(1e3*latency.Seconds()/float64(b.N), "ms/request")
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
