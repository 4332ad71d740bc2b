package detect_test

import (
	"context"
	"errors"
	"flag"
	"image"
	"math/rand/v2"
	"reflect"
	"runtime"
	"runtime/metrics"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/internal/testmodel"
	"github.com/vitshield/vitshield/nn"
)

var soakTime = flag.Duration("soak", 500*time.Millisecond, "how long TestSoak keeps its guard busy")

const (
	soakCallers = 1000
	soakWorkers = 3
	// soakRate flags many images, so that their recovery is soaked too.
	soakRate = 0.25
	// callerBytes is the heap that a waiting caller may cost: its goroutine, context and timer.
	callerBytes = 2 << 10
)

// A soak is one guard, its answers to a single caller, and the tally of a crowd's.
type soak struct {
	guard  *detect.Guard
	images []image.Image
	want   []detect.Verdict
	// polls is the most times that one check has asked its context whether to go on.
	polls int32

	pause                           sync.RWMutex
	verdicts, abandoned, turnedAway atomic.Int64
}

// A soakContext acts whenever a check asks it whether to go on, which is before every op. It holds the check while the heap is
// measured, and it cancels it at a chosen op, as no timer could.
type soakContext struct {
	context.Context
	cancel   context.CancelFunc
	pause    *sync.RWMutex
	cancelAt int32
	polls    atomic.Int32
}

func (c *soakContext) Err() error {
	c.pause.RLock()
	defer c.pause.RUnlock()
	if c.polls.Add(1) == c.cancelAt {
		c.cancel()
	}
	return c.Context.Err()
}

func soakSeed(i int) *nn.Seed { return new(nn.SeedFor(uint64(i), "soak")) }

// callAlone records each image's verdict, and returns the heap that one worker needs.
func (s *soak) callAlone(t *testing.T) (workspace int64) {
	before := liveHeap()
	for i, img := range s.images {
		ctx := &soakContext{Context: t.Context(), pause: &s.pause}
		s.want = append(s.want, must(s.guard.CheckSeeded(ctx, img, soakSeed(i))))
		s.polls, workspace = max(s.polls, ctx.polls.Load()), max(workspace, liveHeap()-before)
	}
	return workspace
}

const (
	seededCall = iota
	secretCall
	cancelledCall // at a random op
	impatientCall // soon tires of waiting for a worker
	kindsOfCall
)

// call makes one check, of a random kind.
func (s *soak) call(crowd context.Context, t *testing.T, r *rand.Rand) {
	i, ctx := r.IntN(len(s.images)), &soakContext{pause: &s.pause}
	kind := r.IntN(kindsOfCall)
	if kind == impatientCall {
		ctx.Context, ctx.cancel = context.WithTimeout(crowd, time.Duration(r.Int64N(int64(20*time.Millisecond))))
	} else {
		ctx.Context, ctx.cancel = context.WithCancel(crowd)
	}
	defer ctx.cancel()
	if kind == cancelledCall {
		ctx.cancelAt = 1 + r.Int32N(s.polls)
	}
	var got detect.Verdict
	var err error
	want := s.want[i]
	if kind == secretCall {
		got, err = s.guard.Check(ctx, s.images[i])
		want = got
		want.Prediction = s.want[i].Prediction // no draw changes the label
	} else {
		got, err = s.guard.CheckSeeded(ctx, s.images[i], soakSeed(i))
	}
	switch {
	case err == nil && reflect.DeepEqual(got, want):
		s.verdicts.Add(1)
	case err == nil:
		t.Errorf("image %d: got %+v, want %+v", i, got, want)
	case !errors.Is(err, ctx.Context.Err()) || got.Passed():
		t.Errorf("image %d: got %+v and %v, from a context with the error %v", i, got, err, ctx.Context.Err())
	case ctx.polls.Load() > 1:
		s.abandoned.Add(1)
	default:
		s.turnedAway.Add(1)
	}
}

// callTogether runs the crowd, and returns the live heap at even steps, each with checks in progress and the other callers waiting.
func (s *soak) callTogether(t *testing.T) (heap []int64) {
	const steps, leastVerdicts = 6, 50
	crowd, disperse := context.WithCancel(t.Context())
	var callers sync.WaitGroup
	defer callers.Wait()
	defer disperse()
	for caller := range uint64(soakCallers) {
		callers.Go(func() {
			for r := rand.New(rand.NewPCG(caller, 0)); crowd.Err() == nil && !t.Failed(); {
				s.call(crowd, t, r)
			}
		})
	}
	for range steps {
		goal := s.verdicts.Load() + leastVerdicts // however slow the machine
		time.Sleep(*soakTime / steps)
		if !eventually(func() bool { return s.verdicts.Load() >= goal || t.Failed() }) {
			t.Error("the guard has stopped answering")
		}
		if t.Failed() {
			t.FailNow()
		}
		s.pause.Lock()
		heap = append(heap, liveHeap())
		s.pause.Unlock()
	}
	return heap
}

// TestSoak runs for longer with, say, -soak 10m -timeout 0.
func TestSoak(t *testing.T) {
	m := tinyModels()
	guard := must(calibrate(t, "default", m).Guard(m, detect.Options{FPR: soakRate, Workers: soakWorkers}))
	s := &soak{guard: guard, images: testmodel.Images(16, 4)}
	goroutines, empty := runtime.NumGoroutine(), liveHeap()
	workspace := s.callAlone(t)

	start := time.Now()
	heap := s.callTogether(t)
	t.Logf("%d verdicts, %.0f a second; %d checks cancelled under way, and %d before they began",
		s.verdicts.Load(), float64(s.verdicts.Load())/time.Since(start).Seconds(), s.abandoned.Load(), s.turnedAway.Load())

	t.Logf("live heap in bytes: %d before, %d more for one caller, and %d under load", empty, workspace, heap)
	if limit := empty + 2*soakWorkers*workspace + soakCallers*callerBytes; slices.Max(heap) > limit {
		t.Errorf("the heap passed the %d bytes that %d workers could need", limit, soakWorkers)
	}
	// A workspace swells for a flagged image and shrinks again, but a leak lifts every late sample.
	if early, late := slices.Max(heap[:len(heap)/2]), slices.Min(heap[len(heap)/2:]); late > early+workspace {
		t.Errorf("the heap grew from %d to %d bytes", early, late)
	}

	// The process's one pool may have gained helpers, which stay parked: fewer than one for each processor.
	if !eventually(func() bool { return runtime.NumGoroutine() < goroutines+runtime.GOMAXPROCS(0) }) {
		t.Error("goroutines were left behind")
	}
	t.Logf("goroutines: %d before, %d after", goroutines, runtime.NumGoroutine())

	// A busy machine can inflate a short reading, so each try is longer. A goroutine that spins fills them all.
	cores, window := 0.0, max(100*time.Millisecond, *soakTime/100)
	if !eventually(func() bool {
		cores, window = coresInUse(window), 2*window
		return cores < 0.05
	}) {
		t.Error("the idle guard keeps working")
	}
	t.Logf("idle: %.4f cores in use", cores)
}

// eventually waits for a condition, for far longer than any machine should need.
func eventually(holds func() bool) bool {
	for deadline := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

// afterGC reads a metric that only a collection brings up to date.
func afterGC(name string) metrics.Value {
	runtime.GC()
	sample := []metrics.Sample{{Name: name}}
	metrics.Read(sample)
	return sample[0].Value
}

func liveHeap() int64 {
	runtime.GC() // a sync.Pool's contents outlive one collection
	return int64(afterGC("/gc/heap/live:bytes").Uint64())
}

// coresInUse returns the mean number of processors that ran Go code over a window of time.
func coresInUse(window time.Duration) float64 {
	const used = "/cpu/classes/user:cpu-seconds"
	before, start := afterGC(used).Float64(), time.Now()
	time.Sleep(window)
	return (afterGC(used).Float64() - before) / time.Since(start).Seconds()
}
