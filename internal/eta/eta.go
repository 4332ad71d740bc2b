// Package eta shows how far a long job is, and the time that is left: in one line on a terminal, and in a line now
// and then in a log.
package eta

import (
	"fmt"
	"io"
	"math"
	"os"
	"sync"
	"time"

	"golang.org/x/term"
)

const (
	columns = 79
	// A stage that is over before its first line is due prints nothing.
	firstOnTerminal, nextOnTerminal = 200 * time.Millisecond, 100 * time.Millisecond
	firstInLog, nextInLog           = 2 * time.Second, 30 * time.Second
	// window is about how far back the rate looks. Work that a resumed job only reads back soon falls out of it.
	window = 15 * time.Second
)

// A Meter follows one stage at a time. It is safe for concurrent use.
type Meter struct {
	w        io.Writer
	terminal bool
	now      func() time.Time

	mu           sync.Mutex
	stage        string
	older, newer reading
	due          time.Time
	drawn        bool
}

type reading struct {
	done int
	at   time.Time
}

// New returns a meter that writes to w.
func New(w io.Writer) *Meter { return &Meter{w: w, terminal: isTerminal(w), now: time.Now} }

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// Erase takes any meter's line off w, if it is a terminal.
func Erase(w io.Writer) { (&Meter{w: w, drawn: isTerminal(w)}).erase() }

// Show hears that done of a stage's total items are finished. Without a total it shows nothing.
func (m *Meter) Show(stage string, done, total int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	first, next := firstInLog, nextInLog
	if m.terminal {
		first, next = firstOnTerminal, nextOnTerminal
	}
	now := reading{done, m.now()}
	if stage != m.stage || done < m.newer.done {
		m.stage, m.older, m.newer = stage, now, now
		m.due = now.at.Add(first)
	}
	if now.at.Sub(m.newer.at) > window {
		m.older, m.newer = m.newer, now
	}
	if done >= total {
		m.stage = ""
		m.erase()
		return
	}
	if now.at.Before(m.due) || done == m.older.done {
		return
	}
	m.due = now.at.Add(next)
	left := float64(now.at.Sub(m.older.at)) * float64(total-done) / float64(done-m.older.done)
	m.print(fmt.Sprintf("%s: %d of %d, about %s left", stage, done, total, rounded(time.Duration(left))))
}

// ShowLeft is Show for a job that has its own estimate of the time left over all its stages, or zero while it has none.
func (m *Meter) ShowLeft(stage string, done, total int, left time.Duration) {
	if left == 0 {
		m.Show(stage, done, total)
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if now := m.now(); !now.Before(m.due) {
		m.due = now.Add(nextInLog)
		if m.terminal {
			m.due = now.Add(nextOnTerminal)
		}
		m.print(fmt.Sprintf("%s: %d of %d in all, about %s left", stage, done, total, rounded(left)))
	}
}

func rounded(left time.Duration) string {
	if left < 90*time.Second {
		return fmt.Sprintf("%.0f s", math.Ceil(left.Seconds()))
	}
	if left < 90*time.Minute {
		return fmt.Sprintf("%.0f min", left.Minutes())
	}
	return fmt.Sprintf("%.1f h", left.Hours())
}

// print drops its error, since a line that can't be shown is no reason to stop the work.
func (m *Meter) print(line string) {
	if !m.terminal {
		_, _ = fmt.Fprintln(m.w, line)
		return
	}
	runes := []rune(line)
	_, _ = fmt.Fprintf(m.w, "\r%-*s", columns, string(runes[max(0, len(runes)-columns):]))
	m.drawn = true
}

// Clear takes the line off a terminal, so that something else can be printed.
func (m *Meter) Clear() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.erase()
}

func (m *Meter) erase() {
	if m.drawn {
		_, _ = fmt.Fprintf(m.w, "\r%*s\r", columns, "")
		m.drawn = false
	}
}
