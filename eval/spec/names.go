package spec

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vitshield/vitshield/attack"
)

// naming is the key that every spec has.
type naming struct {
	As string `key:"as"`
}

// shortPath drops the folders of an absolute path, which could name a user or a machine in a report that is passed on.
func shortPath(text string) string {
	if filepath.IsAbs(text) {
		return filepath.Base(text)
	}
	return text
}

// shortValue is shortPath for a setting, which may list several paths.
func shortValue(value string) string {
	parts := strings.Split(value, "+")
	for i, part := range parts {
		parts[i] = shortPath(part)
	}
	return strings.Join(parts, "+")
}

// name returns a row's name in the report. Specs that differ only in the folders that it drops get a number.
func (b *Builder) name(s Spec) string {
	if known := cmp.Or(s.Get("as"), b.names[s.String()]); known != "" {
		return known
	}
	short := Spec{Kind: s.Kind}
	for _, setting := range s.Settings {
		short = short.With(setting.Key, shortValue(setting.Value))
	}
	name := short.String()
	for n := 2; slices.Contains(slices.Collect(maps.Values(b.names)), name); n++ {
		name = fmt.Sprintf("%s (%d)", short, n)
	}
	if b.names == nil {
		b.names = map[string]string{}
	}
	b.names[s.String()] = name
	return name
}

// phrases words the settings that a reader of the report must understand.
var phrases = map[string]string{
	"eps": "up to %s", "steps": "%s steps", "surrogate": "made on %s", "target": "aimed at class %s", "against": "against %s",
	"jpeg": "saved as JPEG %s", "noise": "with noise of %s", "scale": "resized by %s",
}

// title returns an attack in plain words.
func title(c *attack.Choice, s Spec) string {
	words := []string{c.Title}
	for _, setting := range s.Without("variant").Settings {
		phrase := cmp.Or(phrases[setting.Key], setting.Key+" %s")
		words = append(words, strings.TrimSuffix(fmt.Sprintf(phrase, shortValue(setting.Value)), " true"))
	}
	return cmp.Or(s.Get("as"), strings.Join(words, ", "))
}
