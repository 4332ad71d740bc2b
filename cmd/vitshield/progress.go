package main

import (
	"io"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"

	"github.com/vitshield/vitshield/weights/hub"
)

func (a *app) onTerminal() bool {
	file, ok := a.stderr.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// A progress is a bar on standard error. It shows only on a terminal.
type progress struct{ bar *progressbar.ProgressBar }

func (a *app) progress(what string, total int64, more ...progressbar.Option) progress {
	w := io.Discard
	if a.onTerminal() {
		w = a.stderr
	}
	return progress{progressbar.NewOptions64(max(total, 1), append(more,
		progressbar.OptionSetWriter(w), progressbar.OptionSetVisibility(a.onTerminal() && total > 1),
		progressbar.OptionSetDescription(what), progressbar.OptionShowCount(), progressbar.OptionSetWidth(24),
		progressbar.OptionThrottle(80*time.Millisecond), progressbar.OptionClearOnFinish())...)}
}

// A bar that can't be drawn is no reason to stop the work, so these drop their errors.
func (p progress) step()          { _ = p.bar.Add(1) }
func (p progress) set(done int64) { _ = p.bar.Set64(done) }
func (p progress) clear()         { _ = p.bar.Clear() }

// hub returns a client that shows its downloads.
func (a *app) hub() *hub.Client {
	client, current, bar := hub.FromEnv(), "", progress{}
	client.Progress = func(file string, done, total int64) {
		if total < 1<<20 {
			return
		}
		if file != current {
			a.note("downloading %s (%d MB), once", plain(file), total/1e6)
			current, bar = file, a.progress("", total, progressbar.OptionShowBytes(true))
		}
		if bar.set(done); done == total {
			current = ""
		}
	}
	return client
}
