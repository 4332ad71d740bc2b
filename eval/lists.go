package eval

import (
	"fmt"
	"slices"
)

func mapped[T, U any](items []T, change func(T) U) []U {
	changed := make([]U, len(items))
	for i, item := range items {
		changed[i] = change(item)
	}
	return changed
}

func those[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}

func count[T any](items []T, is func(T) bool) Share {
	return shareOf(len(those(items, is)), len(items))
}

func upTo[T any](items []T, n int) []T { return items[:min(n, len(items))] }

// first is upTo for a count in which zero means all.
func first[T any](items []T, n int) []T {
	if n == 0 {
		return items
	}
	return upTo(items, n)
}

// blame puts an error, if there is one, down to a part of the suite.
func blame(kind, name string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s %s: %w", kind, name, err)
}
