package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"time"
)

const (
	maxAttempts  = 6 // in a row that bring nothing new
	maxDoublings = 3 // of the pause
	// maxPause is the longest wait that a server can ask for. The hub's limits last five minutes.
	maxPause = 10 * time.Minute
)

var errStalled = errors.New("the server went silent (HF_HUB_DOWNLOAD_TIMEOUT sets the seconds to wait)")

// transient is a failure that is worth another attempt.
type transient struct {
	error
	pause    time.Duration // as the server asked
	advanced bool          // the attempt got further than any before it
}

func (t *transient) Unwrap() error { return t.error }

// spentLimit matches a RateLimit header with no requests remaining, and gives the seconds until there are new ones.
var spentLimit = regexp.MustCompile(`;\s*r\s*=\s*0\s*;\s*t\s*=\s*(\d{1,9})`)

// askedPause returns how long a server wants to be left alone.
func askedPause(resp *http.Response) time.Duration {
	after := resp.Header.Get("Retry-After")
	if limit := spentLimit.FindStringSubmatch(resp.Header.Get("RateLimit")); limit != nil && resp.StatusCode == http.StatusTooManyRequests {
		after = limit[1]
	}
	if date, err := http.ParseTime(after); err == nil {
		return time.Until(date)
	}
	seconds, _ := strconv.ParseUint(after, 10, 31)
	return time.Duration(seconds) * time.Second
}

// retry repeats attempt, with growing pauses, for as long as it fails in a way that may pass.
func (c *Client) retry(ctx context.Context, attempt func() error) error {
	for failures := 1; ; failures++ {
		err := attempt()
		t, ok := errors.AsType[*transient](err)
		if !ok || c.impatient {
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
		if t.pause > maxPause {
			return fmt.Errorf("%w, and asks for a wait of %v", t.error, t.pause.Round(time.Second))
		}
		pause := cmp.Or(c.firstPause, time.Second) << min(failures-1, maxDoublings)
		if t.pause > 0 {
			pause += t.pause // a little more, since the server rounds
			c.reportWait(t.error, pause)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
		}
	}
}

func (c *Client) reportWait(cause error, pause time.Duration) {
	if c.Waiting != nil {
		c.Waiting(cause, pause)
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
