package eta

import (
	"strings"
	"testing"
	"time"
)

func TestALogGetsTheTimeLeftNowAndThen(t *testing.T) {
	var log strings.Builder
	var now time.Time
	m := New(&log)
	m.now = func() time.Time { return now }
	m.Show("quick", 1, 2)
	m.Show("quick", 2, 2)
	for done := 1; done <= 170; done++ {
		if done > 100 { // the first hundred come from an earlier run
			now = now.Add(time.Second)
		}
		m.Show("fitting", done, 400)
	}
	lines := strings.Split(strings.TrimSpace(log.String()), "\n")
	if len(lines) != 3 || lines[2] != "fitting: 162 of 400, about 4 min left" {
		t.Errorf("the log is %q", lines)
	}
}

func TestATerminalIsLeftClean(t *testing.T) {
	var screen strings.Builder
	var now time.Time
	m := &Meter{w: &screen, terminal: true, now: func() time.Time { return now }}
	for done := 1; done <= 3; done++ {
		now = now.Add(time.Second)
		m.Show("fitting", done, 3)
	}
	got := screen.String()
	if !strings.Contains(got, "2 of 3, about 1 s left") || strings.Contains(got, "\n") || !strings.HasSuffix(got, " \r") {
		t.Errorf("got %q", got)
	}
}

func TestAJobsOwnEstimateOutlastsItsStages(t *testing.T) {
	var log strings.Builder
	var now time.Time
	m := New(&log)
	m.now = func() time.Time { return now }
	for done, stage := range []string{"first", "second", "third"} {
		m.ShowLeft(stage, done, 9, 5*time.Minute)
		now = now.Add(20 * time.Second)
	}
	if want := "first: 0 of 9 in all, about 5 min left\nthird: 2 of 9 in all, about 5 min left\n"; log.String() != want {
		t.Errorf("the log is %q", log.String())
	}
}
