package main

import (
	"time"

	"github.com/vitshield/vitshield/internal/batch"
	"github.com/vitshield/vitshield/internal/eta"
	"github.com/vitshield/vitshield/internal/work"
	"github.com/vitshield/vitshield/weights/hub"
)

// stages returns a callback for the library, which shows each stage of a job and the time that is left of it.
func (a *app) stages() func(stage string, done, total int) {
	meter := eta.New(a.stderr)
	return func(stage string, done, total int) { meter.Show(plain(stage), done, total) }
}

// resume says so if an earlier run left work in the folder, and returns its path.
func (a *app) resume(kept work.Folder) string {
	if kept.Started() {
		a.note("resuming an earlier run")
	}
	return string(kept)
}

// A progress follows one stage, for a caller that counts its items.
type progress struct{ step, clear func() }

func (a *app) progress(what string, total int64) progress {
	meter := eta.New(a.stderr)
	return progress{batch.Counter(meter.Show, what, int(total)), meter.Clear}
}

// hub returns a client that shows its downloads.
func (a *app) hub() *hub.Client {
	client, current, show := hub.FromEnv(), "", a.stages()
	client.Waiting = func(cause error, pause time.Duration) {
		a.note("%s: waiting %v, as it asks", plain(cause.Error()), pause.Round(time.Second))
	}
	client.Progress = func(file string, done, total int64) {
		if total < 1<<20 {
			return
		}
		if file != current {
			a.note("downloading %s (%d MB), once", plain(file), total/1e6)
		}
		current = file
		show("downloading, in MB", int(done/1e6), int(total/1e6))
		if done == total {
			current = ""
		}
	}
	return client
}
