package campaign

import (
	"fmt"
	"slices"
	"strings"

	"github.com/vitshield/vitshield/attack/adaptive"
)

// A Tally counts a campaign's images.
type Tally struct {
	// Right and Wrong count the model's answers before the attack, and Fooled the successes among the right ones.
	Right, Wrong, Fooled int
	// Evasions has one entry for each right image, if there was a guard.
	Evasions []adaptive.Evasion
}

func (t *Tally) add(r Record) {
	if r.AlreadyWrong {
		t.Wrong++
		return
	}
	t.Right++
	if r.Success {
		t.Fooled++
	}
	if r.Evasion != nil {
		t.Evasions = append(t.Evasions, *r.Evasion)
	}
}

// Through counts the images that got past the guard within a number of tries.
func (t Tally) Through(tries int) (n int) {
	for _, e := range t.Evasions {
		if e.Within(tries) {
			n++
		}
	}
	return n
}

// Summary returns the counts in a line or two, given the most times that an image was sent to the guard.
func (t Tally) Summary(tries int) string {
	text := fmt.Sprintf("fooled the model on %d of the %d images that it got right; it was already wrong on %d",
		t.Fooled, t.Right, t.Wrong)
	if len(t.Evasions) == 0 {
		return text
	}
	var parts []string
	for _, n := range slices.Compact([]int{1, min(10, tries), min(100, tries), tries}) {
		parts = append(parts, fmt.Sprintf("%d by try %d", t.Through(n), n))
	}
	return fmt.Sprintf("%s\nwrong and unflagged, of those %d: %s", text, len(t.Evasions), strings.Join(parts, ", "))
}
