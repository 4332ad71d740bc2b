package pixels

import (
	"bytes"
	"context"
	"errors"
	"image"
	"io"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"testing/synctest"
)

const fakeFile = "\x00\x00\x00\x18ftypavif"

// plugged returns a decoder with room for so many images of a format whose decoding calls during.
func plugged(room int64, during func()) Decoder {
	const side, working = 500, 6
	return Decoder{Budget: NewBudget(room*side*side*(working+4) + 500_000), Formats: []Format{{
		Name:          "AVIF",
		BytesPerPixel: working,
		DecodeConfig:  func(io.Reader) (image.Config, error) { return image.Config{Width: side, Height: side}, nil },
		Decode: func(io.Reader) (image.Image, error) {
			during()
			return image.NewGray(image.Rect(0, 0, side, side)), nil
		},
	}}}
}

func decodeFake(ctx context.Context, d Decoder) error {
	_, err := d.Decode(ctx, bytes.NewReader([]byte(fakeFile)))
	return err
}

func wantIdle(t *testing.T, b *Budget) {
	t.Helper()
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.used != 0 || b.files != 0 || b.running != 0 || b.holding != 0 {
		t.Errorf("%d bytes, %d of files, %d decodes and %d images are still counted", b.used, b.files, b.running, b.holding)
	}
}

// oneThread keeps package par's helpers, which outlive a test, out of its bubble.
func oneThread(t *testing.T, test func(t *testing.T)) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	synctest.Test(t, test)
}

func TestDecodesShareTheBudget(t *testing.T) {
	oneThread(t, func(t *testing.T) {
		var started atomic.Int32
		proceed := make(chan struct{})
		d := plugged(2, func() {
			started.Add(1)
			<-proceed
		})
		var callers sync.WaitGroup
		for range 5 {
			callers.Go(func() { must(0, decodeFake(t.Context(), d)) })
		}
		for _, want := range []int32{2, 3, 4, 5, 5} {
			synctest.Wait()
			if got := started.Load(); got != want {
				t.Errorf("%d decodes have started, want %d", got, want)
			}
			proceed <- struct{}{}
		}
		callers.Wait()
		wantIdle(t, d.Budget)
	})
}

func TestAHeldImageStopsOtherHoldersButNotItsOwnDecodes(t *testing.T) {
	oneThread(t, func(t *testing.T) {
		d := plugged(1, func() {})
		_, release, err := d.Hold(t.Context(), bytes.NewReader([]byte(fakeFile)))
		must(0, err)
		var second atomic.Bool
		go func() {
			_, release, err := d.Hold(t.Context(), bytes.NewReader([]byte(fakeFile)))
			second.Store(err == nil)
			release()
		}()
		synctest.Wait()
		must(0, decodeFake(t.Context(), d))
		synctest.Wait()
		if second.Load() {
			t.Error("two images are held where one fits")
		}
		release()
		release()
		synctest.Wait()
		if !second.Load() {
			t.Error("a release lets nobody in")
		}
		wantIdle(t, d.Budget)
	})
}

func TestAnAbandonedDecodeCountsUntilItEnds(t *testing.T) {
	oneThread(t, func(t *testing.T) {
		var started atomic.Int32
		proceed := make(chan struct{})
		d := plugged(1, func() {
			started.Add(1)
			<-proceed
		})
		for range 2 { // the first gives up on its decoder, and the second on its wait
			ctx, cancel := context.WithTimeout(t.Context(), 1)
			if err := decodeFake(ctx, d); !errors.Is(err, context.DeadlineExceeded) || started.Load() != 1 {
				t.Errorf("error %v after %d starts", err, started.Load())
			}
			cancel()
		}
		close(proceed)
		synctest.Wait()
		wantIdle(t, d.Budget)
	})
}

func TestFilesThatFillTheBudgetDontWaitForEachOther(t *testing.T) {
	d := plugged(1, func() {})
	data := append([]byte(fakeFile), make([]byte, 100_000)...)
	var callers sync.WaitGroup
	for range 20 {
		callers.Go(func() {
			_, release, err := d.Hold(t.Context(), iotest.HalfReader(bytes.NewReader(data)))
			defer release()
			if err != nil {
				t.Error(err)
			}
		})
	}
	callers.Wait()
	wantIdle(t, d.Budget)
}

func TestAPluggedDecodersFaultsAreErrors(t *testing.T) {
	d := plugged(1, func() { panic("index out of range") })
	wantError(t, "a panic", decodeFake(t.Context(), d), "AVIF image: the file is damaged")
	for want, img := range map[string]image.Image{
		"nil":         nil,
		"header says": noise(3, 3),
		"malformed":   &image.Gray{Rect: image.Rect(0, 0, 500, 500)},
	} {
		d.Formats[0].Decode = func(io.Reader) (image.Image, error) { return img, nil }
		wantError(t, "a wrong result", decodeFake(t.Context(), d), want)
	}
	d.MaxPixels = 1000
	wantError(t, "a limit", decodeFake(t.Context(), d), "too large")
	wantIdle(t, d.Budget)
}

func TestGarbageIsCollectedBeforeItOutgrowsTheBudget(t *testing.T) {
	const budget = 50 << 20
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	data := stripedJPEG(3200, 2000)
	d := Decoder{Budget: NewBudget(budget)}
	heap := func() int64 {
		var m runtime.MemStats
		runtime.ReadMemStats(&m)
		return int64(m.HeapAlloc)
	}
	runtime.GC()
	start := heap()
	for i := range 4 {
		must(d.Decode(t.Context(), bytes.NewReader(data)))
		if grown := heap() - start; grown > budget {
			t.Errorf("the heap has grown by %d bytes after %d images", grown, i+1)
		}
	}
}

// A countdown is a context that ends once it has been asked so many times.
type countdown struct {
	context.Context
	left atomic.Int32
}

func (c *countdown) Err() error {
	if c.left.Add(-1) < 0 {
		return context.Canceled
	}
	return nil
}

func TestACancelledDecodeNeverGivesPartOfAnImage(t *testing.T) {
	files := fixtures()
	d := Decoder{Budget: NewBudget(DefaultBudget)}
	p := Preprocess{Width: 4, Height: 4}
	for _, name := range []string{
		"progressive.jpg", "alpha.png", "small-frame.gif", "tiles.tif", "lossy.webp", "alpha.bmp", "moving-2.gif",
	} {
		read := func(ctx context.Context) (sums string, _ error) {
			img, err := d.Decode(ctx, bytes.NewReader(files[name]))
			if err != nil {
				return "", err
			}
			for frame, err := range Frames(ctx, img) {
				if err != nil {
					return "", err
				}
				small, err := p.ApplyContext(ctx, frame.Image)
				if err != nil {
					return "", err
				}
				sums += digest(small)
			}
			return sums, nil
		}
		want := must(read(t.Context()))
		for checks := int32(0); ; checks++ {
			ctx := &countdown{Context: context.Background()}
			ctx.left.Store(checks)
			got, err := read(ctx)
			if errors.Is(err, context.Canceled) {
				continue
			}
			if got != want || checks < 10 {
				t.Errorf("%s after %d checks: other pixels, or error %v", name, checks, err)
			}
			break
		}
	}
	wantIdle(t, d.Budget)
}
