//go:build unix

package nn_test

import (
	"image"
	"runtime"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/vitshield/vitshield/internal/testmodel"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/pixels"
	"github.com/vitshield/vitshield/vit"
)

// BenchmarkRequest reports what a request costs at low traffic, with the spinning that follows it. The models have seeded
// weights, so it downloads nothing. The waste is the CPU time that GOMAXPROCS threads take over one. Crowding
// is the control: what a request on one thread gains in CPU time while the other cores each serve one too, and nothing spins.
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
	img, procs := image.NewYCbCr(image.Rect(0, 0, 500, 375), image.YCbCrSubsampleRatio420), runtime.GOMAXPROCS(0)
	shared, separate := []*nn.Tape{nn.NewTape(b.Context())}, make([]*nn.Tape, procs)
	for i := range separate {
		separate[i] = nn.NewTape(b.Context())
		separate[i].SetThreads(1)
	}
	request := func(threads int, tapes []*nn.Tape, total *cost) {
		runtime.GOMAXPROCS(threads) // the resizer follows this too
		cpuBefore, start := cpuTime(b), time.Now()
		var requests sync.WaitGroup
		for _, tape := range tapes {
			requests.Go(func() {
				tape.Reset(b.Context())
				if _, err := nn.Classify(tape, m, img); err != nil {
					b.Error(err)
				}
			})
		}
		requests.Wait()
		total.latency += time.Since(start)
		time.Sleep(pause)
		total.cpu += (cpuTime(b) - cpuBefore) / time.Duration(len(tapes))
	}
	request(procs, slices.Concat(shared, separate), new(cost))
	var one, all, crowded cost
	for b.Loop() {
		request(1, shared, &one)
		request(procs, separate, &crowded)
		request(procs, shared, &all)
	}
	report := func(total time.Duration, unit string) { b.ReportMetric(1e3*total.Seconds()/float64(b.N), unit) }
	b.ReportMetric(0, "ns/op")
	report(one.cpu, "one-thread-cpu-ms")
	report(all.cpu, "cpu-ms")
	report(all.latency, "ms")
	b.ReportMetric(100*(all.cpu-one.cpu).Seconds()/one.cpu.Seconds(), "%-waste")
	b.ReportMetric(100*(crowded.cpu-one.cpu).Seconds()/one.cpu.Seconds(), "%-crowding")
}

type cost struct{ cpu, latency time.Duration }

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
