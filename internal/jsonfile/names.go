package jsonfile

import (
	"fmt"
	"slices"
	"strings"
)

// Names spells the values of an enumeration, which count from 0, in files and flags.
type Names[T ~uint8] struct {
	Of   string // such as "precision"
	List []string
}

// Name returns a value's name, or its number if it has none.
func (n Names[T]) Name(value T) string {
	if int(value) >= len(n.List) {
		return fmt.Sprintf("%s(%d)", n.Of, uint8(value))
	}
	return n.List[value]
}

// Check returns an error for a value that has no name.
func (n Names[T]) Check(value T) error {
	if int(value) >= len(n.List) {
		return fmt.Errorf("unknown %s %d", n.Of, uint8(value))
	}
	return nil
}

// Marshal serves a MarshalText method. It refuses what Unmarshal couldn't read back.
func (n Names[T]) Marshal(value T) ([]byte, error) { return []byte(n.Name(value)), n.Check(value) }

// Unmarshal serves an UnmarshalText method. It takes a name in any case.
func (n Names[T]) Unmarshal(value *T, text []byte) error {
	i := slices.Index(n.List, strings.ToLower(string(text)))
	if i < 0 {
		return fmt.Errorf("unknown %s %q: choose from %s", n.Of, text, strings.Join(n.List, ", "))
	}
	*value = T(i)
	return nil
}
