// Package escape keeps a user's text, such as a file's name, from forging a line or steering the terminal.
package escape

import (
	"errors"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Name quotes text that could forge a row or steer the terminal, as a file's name can.
func Name(text string) string {
	if !utf8.ValidString(text) || strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsGraphic(r) }) {
		return strconv.QuoteToGraphic(text)
	}
	return text
}

// Lines returns an error's text, escaped. Only errors.Join starts a new line: a newline anywhere else may be
// part of a file's name.
func Lines(err error) []string {
	if joined, ok := err.(interface{ Unwrap() []error }); ok && err.Error() == errors.Join(joined.Unwrap()...).Error() {
		var lines []string
		for _, part := range joined.Unwrap() {
			lines = append(lines, Lines(part)...)
		}
		return lines
	}
	if cause := errors.Unwrap(err); cause != nil && strings.Contains(err.Error(), cause.Error()) {
		before, after, _ := strings.Cut(err.Error(), cause.Error())
		lines := Lines(cause)
		lines[0] = escaped(before) + lines[0]
		lines[len(lines)-1] += escaped(after)
		return lines
	}
	return []string{escaped(err.Error())}
}

// escaped is Name without the quotes around it, for a part of a sentence.
func escaped(text string) string {
	if quoted := Name(text); quoted != text {
		return quoted[1 : len(quoted)-1]
	}
	return text
}
