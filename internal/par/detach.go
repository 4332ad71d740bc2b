package par

import (
	"cmp"
	"context"
)

// Detach runs work that can't be interrupted, and returns early if ctx ends. The work then runs on to its end, and its
// result is dropped. A panic in it is returned as an error.
func Detach[T any](ctx context.Context, work func() (T, error)) (T, error) {
	var result, none T
	done := make(chan error, 1)
	go func() {
		var err error
		crash := Catch(func() { result, err = work() })
		done <- cmp.Or(crash, err)
	}()
	select {
	case err := <-done:
		return result, err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}
