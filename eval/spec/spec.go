// Package spec builds an evaluation's detectors, attacks and defences from the words that the command takes, such as
// "vitguard:layer=3,masks=1", and holds the suite that runs when nothing is asked for. docs/eval.md lists the words.
package spec

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// A Spec is a kind of detector, attack or defence, and the settings that differ from its own.
type Spec struct {
	Kind     string
	Settings []Setting
}

// A Setting is one key=value of a Spec.
type Setting struct{ Key, Value string }

// maxSpecs bounds what one text can sweep over.
const maxSpecs = 1000

// Parse reads "kind" or "kind:key=value,key=value". A key alone means true. A key that is repeated sweeps: there is a Spec for
// each combination of values.
func Parse(text string) ([]Spec, error) {
	kind, rest, hasSettings := strings.Cut(text, ":")
	specs := []Spec{{Kind: strings.ToLower(strings.TrimSpace(kind))}}
	if specs[0].Kind == "" || strings.ContainsAny(kind, ",=") {
		return nil, fmt.Errorf("%q: write one as kind:key=value,key=value, and repeat the flag for another", text)
	}
	if !hasSettings {
		return specs, nil
	}
	var keys []string
	values := map[string][]string{}
	for part := range strings.SplitSeq(rest, ",") {
		key, value, hasValue := strings.Cut(part, "=")
		if key, value = strings.ToLower(strings.TrimSpace(key)), strings.TrimSpace(value); !hasValue {
			value = "true"
		}
		if key == "" || value == "" {
			return nil, fmt.Errorf("%q: write each setting as key=value", text)
		}
		if values[key] == nil {
			keys = append(keys, key)
		}
		values[key] = append(values[key], value)
	}
	for _, key := range keys {
		if len(specs)*len(values[key]) > maxSpecs {
			return nil, fmt.Errorf("%q sweeps over more than %d combinations", text, maxSpecs)
		}
		var longer []Spec
		for _, s := range specs {
			for _, value := range values[key] {
				longer = append(longer, Spec{s.Kind, append(slices.Clone(s.Settings), Setting{key, value})})
			}
		}
		specs = longer
	}
	return specs, nil
}

// String returns the spec as Parse reads it.
func (s Spec) String() string {
	text, separator := s.Kind, ":"
	for _, setting := range s.Settings {
		text, separator = text+separator+setting.Key+"="+setting.Value, ","
	}
	return text
}

// Get returns a setting's value, or nothing if it is absent.
func (s Spec) Get(key string) string {
	if i := slices.IndexFunc(s.Settings, func(t Setting) bool { return t.Key == key }); i >= 0 {
		return s.Settings[i].Value
	}
	return ""
}

func (s Spec) without(keys ...string) Spec {
	s.Settings = slices.DeleteFunc(slices.Clone(s.Settings), func(t Setting) bool { return slices.Contains(keys, t.Key) })
	return s
}

// A reader takes settings from a Spec, and remembers which it was asked for, so that any other can be refused.
type reader struct {
	Spec
	asked map[string]bool
	errs  []error
}

func read(s Spec) *reader { return &reader{Spec: s, asked: map[string]bool{}} }

func (r *reader) text(key, otherwise string) string {
	r.asked[key] = true
	return cmp.Or(r.Get(key), otherwise)
}

func parsed[T any](r *reader, key string, otherwise T, what string, parse func(string) (T, error)) T {
	text := r.text(key, "")
	if text == "" {
		return otherwise
	}
	value, err := parse(text)
	if err != nil {
		r.errs = append(r.errs, fmt.Errorf("%s=%s: give %s", key, text, what))
		return otherwise
	}
	return value
}

func (r *reader) int(key string, otherwise int) int {
	return parsed(r, key, otherwise, "a whole number", strconv.Atoi)
}

func (r *reader) float(key string, otherwise float64) float64 {
	return parsed(r, key, otherwise, "a number", func(text string) (float64, error) { return strconv.ParseFloat(text, 64) })
}

func (r *reader) bool(key string, otherwise bool) bool {
	return parsed(r, key, otherwise, "true or false", strconv.ParseBool)
}

// name returns the name in the report: that of the setting "as", or else the spec less any settings that only count images.
func (r *reader) name(counts ...string) string { return r.text("as", r.without(counts...).String()) }

// done reports any value that couldn't be read, and any setting that nothing asked for.
func (r *reader) done() error {
	for _, s := range r.Settings {
		if !r.asked[s.Key] {
			r.errs = append(r.errs, fmt.Errorf("no setting %q: it has %s", s.Key, strings.Join(slices.Sorted(maps.Keys(r.asked)), ", ")))
		}
	}
	return errors.Join(r.errs...)
}

// each builds every spec of some texts.
func each[T any](texts []string, build func(*reader) ([]T, error)) (all []T, _ error) {
	for _, text := range texts {
		specs, err := Parse(text)
		if err != nil {
			return nil, err
		}
		for _, s := range specs {
			built, err := build(read(s))
			if err != nil {
				return nil, fmt.Errorf("%s: %w", s, err)
			}
			all = append(all, built...)
		}
	}
	return all, nil
}
