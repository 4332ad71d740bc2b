package batch

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"testing"

	"github.com/vitshield/vitshield/nn"
)

func TestMapKeepsOrderAndGoesOnAfterAnError(t *testing.T) {
	steps := 0
	var got []string
	half := func(_ *nn.Tape, i int) (int, error) {
		if i%2 == 1 {
			return 0, errors.New("odd")
		}
		return i / 2, nil
	}
	for value, err := range Map(t.Context(), Of([]int{4, 3, 2}), Options{Progress: func() { steps++ }}, half) {
		got = append(got, fmt.Sprint(value, err))
	}
	if want := []string{"2 <nil>", "0 odd", "1 <nil>"}; !slices.Equal(got, want) || steps != 3 {
		t.Errorf("got %q after %d steps, want %q after 3", got, steps, want)
	}
}

func TestACancelledRunEndsWithItsError(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	all, err := Collect(ctx, Indices(1<<30), Options{}, func(_ *nn.Tape, i int) (int, error) {
		cancel()
		return i, nil
	})
	if all != nil || !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, %v", all, err)
	}
}

func TestAPanicReachesTheCaller(t *testing.T) {
	broken := func(yield func(int, error) bool) {
		yield(0, nil)
		panic("in the stream")
	}
	for cause, items := range map[string]iter.Seq2[int, error]{"in the stream": broken, "in the job": Indices(5)} {
		func() {
			defer func() {
				if got := fmt.Sprint(recover()); !strings.Contains(got, cause) {
					t.Errorf("recovered %q, want %q", got, cause)
				}
			}()
			_, _ = Collect(t.Context(), items, Options{}, func(_ *nn.Tape, i int) (int, error) {
				if i == 3 {
					panic("in the job")
				}
				return i, nil
			})
		}()
	}
}
