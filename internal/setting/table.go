package setting

import (
	"fmt"
	"slices"
	"strings"
)

// A Row is one kind in a table.
type Row[T any] struct {
	Name, Help string
	// New returns a pointer to a fresh struct, which holds the defaults.
	New func() T
}

// A Table lists the kinds of something, in the order in which help shows them.
type Table[T any] []Row[T]

// Names lists the kinds.
func (t Table[T]) Names() (names []string) {
	for _, row := range t {
		names = append(names, row.Name)
	}
	return names
}

// Find returns the row of a name, in any case.
func (t Table[T]) Find(name string) (Row[T], error) {
	i := slices.Index(t.Names(), strings.ToLower(name))
	if i < 0 {
		return Row[T]{}, fmt.Errorf("unknown kind %q: use one of %s", name, strings.Join(t.Names(), ", "))
	}
	return t[i], nil
}

// Read returns the value that a spec asks for. The extra values take the keys that every kind has: see [Apply].
func (t Table[T]) Read(s Spec, extra ...any) (value T, err error) {
	row, err := t.Find(s.Kind)
	if err != nil {
		return value, err
	}
	value = row.New()
	return value, Apply(s, append([]any{value}, extra...)...)
}

// Keys lists every kind's settings, each once, with the first help that it has. A default that differs between kinds is
// left out.
func (t Table[T]) Keys() (keys []Key) {
	for _, row := range t {
		for _, key := range Keys(row.New()) {
			i := slices.IndexFunc(keys, func(k Key) bool { return k.Name == key.Name })
			if i < 0 {
				keys = append(keys, key)
				continue
			}
			if keys[i].Help == "" {
				keys[i].Help = key.Help
			}
			if keys[i].Default != key.Default {
				keys[i].Default = ""
			}
		}
	}
	return keys
}
