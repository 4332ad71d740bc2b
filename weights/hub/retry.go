package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"
)

const (
	maxAttempts = 5 // in a row that bring nothing new
	maxPause    = time.Minute
)

var errStalled = errors.New("the server went silent (HF_HUB_DOWNLOAD_TIMEOUT sets the seconds to wait)")

// transient is a failure that is worth another attempt.
type transient struct {
	error
	pause    time.Duration // as the server asked
	advanced bool          // the attempt got further than any before it
}

func (t *transient) Unwrap() error { return t.error }

// retry repeats attempt, with growing pauses, for as long as it fails in a way that may pass.
func (c *Client) retry(ctx context.Context, attempt func() error) error {
	for failures := 1; ; failures++ {
		err := attempt()
		t, ok := errors.AsType[*transient](err)
		if !ok {
			return err
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if t.advanced {
			failures = 1
		}
		if failures == maxAttempts {
			return fmt.Errorf("gave up after %d attempts: %w", failures, t.error)
		}
		pause := max(cmp.Or(c.firstPause, 500*time.Millisecond)<<(failures-1), t.pause)
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(min(pause, maxPause)):
		}
	}
}

// watchdog cancels a request whose server stays silent for too long, and stands in for the response's body.
// A deadline for the whole request would fail large files on slow links.
type watchdog struct {
	ctx    context.Context
	cancel context.CancelCauseFunc
	limit  time.Duration
	timer  *time.Timer
	body   io.ReadCloser
}

func newWatchdog(ctx context.Context, limit time.Duration) *watchdog {
	ctx, cancel := context.WithCancelCause(ctx)
	return &watchdog{ctx: ctx, cancel: cancel, limit: limit, timer: time.AfterFunc(limit, func() { cancel(errStalled) }), body: http.NoBody}
}

func (w *watchdog) Read(p []byte) (int, error) {
	w.timer.Reset(w.limit)
	n, err := w.body.Read(p)
	w.timer.Stop()
	if err != nil && !errors.Is(err, io.EOF) {
		err = &transient{error: fmt.Errorf("the download broke off: %w", w.explain(err))}
	}
	return n, err
}

// explain replaces a bare "context canceled" by the reason for it.
func (w *watchdog) explain(err error) error { return cmp.Or(context.Cause(w.ctx), err) }

func (w *watchdog) Close() error {
	defer w.cancel(nil)
	w.timer.Stop()
	return w.body.Close()
}
