// Package setting gives attacks, guard methods, detectors and defences one spelling for each of their settings.
//
// A settings value is a struct whose fields carry tags:
//
//	Steps int    `key:"steps" help:"iterations" min:"1"`
//	Loss  string `key:"loss" help:"what to raise" oneof:"ce dlr"`
//
// [Apply] fills it in from a [Spec], [Keys] lists it for flags and help, and [Identity] names it for a store. A [Table] holds
// the kinds among which a spec chooses.
package setting

import (
	"fmt"
	"slices"
	"strings"
)

// A Spec is a kind of thing, and the settings that differ from its own.
type Spec struct {
	Kind     string
	Settings []Setting
}

// A Setting is one key=value of a Spec.
type Setting struct{ Key, Value string }

// maxSpecs bounds what one text can sweep over.
const maxSpecs = 1000

// Parse reads "kind" or "kind:key=value,key=value". A key alone means true. A key that is repeated sweeps: there is a
// Spec for each combination of values.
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
		key, value = strings.ToLower(strings.TrimSpace(key)), strings.TrimSpace(value)
		if !hasValue {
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
				longer = append(longer, s.With(key, value))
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
		text += separator + setting.Key + "=" + setting.Value
		separator = ","
	}
	return text
}

// Get returns a setting's value, or nothing if it is absent.
func (s Spec) Get(key string) string {
	for _, setting := range s.Settings {
		if setting.Key == key {
			return setting.Value
		}
	}
	return ""
}

// With returns a copy in which a key has a value.
func (s Spec) With(key, value string) Spec {
	s = s.Without(key)
	s.Settings = append(s.Settings, Setting{key, value})
	return s
}

// Without returns a copy that lacks some keys.
func (s Spec) Without(keys ...string) Spec {
	s.Settings = slices.DeleteFunc(slices.Clone(s.Settings), func(t Setting) bool { return slices.Contains(keys, t.Key) })
	return s
}
