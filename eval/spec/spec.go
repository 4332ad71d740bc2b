// Package spec builds an evaluation from the words that the command takes, such as "vitguard:layer=3,masks=1". It holds the
// table of detectors, the table of defences, and the suite that runs when nothing is asked for. [Help] lists the words.
package spec

import (
	"fmt"
	"strings"

	"github.com/vitshield/vitshield/internal/setting"
)

// A Spec is a kind of detector, attack or defence, and the settings that differ from its own.
type Spec = setting.Spec

// Parse reads "kind" or "kind:key=value,key=value". A key alone means true. A key that is repeated sweeps: there is a Spec for
// each combination of values.
func Parse(text string) ([]Spec, error) { return setting.Parse(text) }

// Of returns the spec of a kind, with keys and values in turn.
func Of(kind string, keysAndValues ...any) Spec {
	s := Spec{Kind: kind}
	for i := 0; i+1 < len(keysAndValues); i += 2 {
		s = s.With(fmt.Sprint(keysAndValues[i]), fmt.Sprint(keysAndValues[i+1]))
	}
	return s
}

// A List holds the texts of specs. "none" stands for no spec, so that a list can be empty without meaning the default.
type List []string

// UnmarshalText adds to the list, as a repeated flag does.
func (l *List) UnmarshalText(text []byte) error {
	*l = append(*l, string(text))
	return nil
}

// specs returns the specs of each text in turn, with any sweep spread out.
func (l List) specs() (all []Spec, _ error) {
	for _, text := range l {
		if strings.EqualFold(text, "none") {
			continue
		}
		specs, err := Parse(text)
		if err != nil {
			return nil, err
		}
		all = append(all, specs...)
	}
	return all, nil
}

// each builds every spec of a list. Expand may turn one spec into several first.
func each[T any](l List, expand func(Spec) []Spec, build func(Spec) (T, error)) (all []T, _ error) {
	specs, err := l.specs()
	if err != nil {
		return nil, err
	}
	for _, whole := range specs {
		for _, s := range expand(whole) {
			built, err := build(s)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", s, err)
			}
			all = append(all, built)
		}
	}
	return all, nil
}

func asItIs(s Spec) []Spec { return []Spec{s} }
