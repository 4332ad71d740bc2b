package spec

import (
	"fmt"
	"strings"

	"github.com/vitshield/vitshield/internal/setting"
)

// Help lists every kind of attack, detector and defence, with its keys.
func Help() string {
	return `A spec is kind or kind:key=value,key=value. Repeat a key to sweep it, and a flag to add more. "none" clears a list, and
as=NAME names a row.

Attacks: ` + strings.Join(AttackKinds(), " ") + `
  Their keys are the flags of "vitshield attack", and images, successes and tries, which stand for the flags below.
  against=NAME picks the detector that an adaptive attack knows, and that retries meet (default the first).

Detectors (layer=all sweeps over the layers):
` + rows(detectors()) + `
Defences, which relabel images that were attacked without knowing of them:
` + strings.TrimSuffix(rows(defences), "\n")
}

func rows[T any](table setting.Table[T]) (text string) {
	for _, row := range table {
		var keys []string
		for _, key := range setting.Keys(row.New()) {
			keys = append(keys, key.Name)
		}
		text += fmt.Sprintf("  %-15s %s\n", row.Name, strings.TrimSuffix(row.Help+": "+strings.Join(keys, ", "), ": "))
	}
	return text
}
