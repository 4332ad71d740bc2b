package jsonfile

import (
	"bytes"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Text reads a JSON file as an editor may have saved it: in UTF-8 or, with a byte-order mark, in UTF-16.
func Text(r io.Reader, maxBytes int) ([]byte, error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), int64(maxBytes)+1))
	if len(text) > maxBytes {
		return nil, fmt.Errorf("the file is over the limit of %d MiB", maxBytes>>20)
	}
	return text, err
}

// Unmarshal is json.Unmarshal, with errors that speak of the file's lines and keys rather than of Go's types.
func Unmarshal(text []byte, v any) error { return explain(text, json.Unmarshal(text, v)) }

func explain(text []byte, err error) error {
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		if len(bytes.TrimSpace(text)) == 0 {
			return errors.New("the file is empty")
		}
		before := text[:max(0, min(syntax.Offset, int64(len(text)))-1)]
		return fmt.Errorf("line %d: %w (JSON allows no comments, NaN or comma before a closing bracket)", 1+bytes.Count(before, []byte("\n")), err)
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		subject := "the file"
		if wrong.Field != "" {
			subject = fmt.Sprintf("%q", wrong.Field[strings.LastIndexByte(wrong.Field, '.')+1:])
		}
		return fmt.Errorf("%s has a JSON %s where it needs %s", subject, wrong.Value, describe(wrong.Type))
	}
	return err
}

func describe(t reflect.Type) string {
	switch kind := t.Kind(); {
	case kind == reflect.Pointer:
		return describe(t.Elem())
	case kind == reflect.String || reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
		return "text in quotes"
	case kind == reflect.Bool:
		return "true or false"
	case kind == reflect.Float32 || kind == reflect.Float64:
		return "a number"
	case kind == reflect.Slice || kind == reflect.Array:
		return "a list"
	case kind == reflect.Map || kind == reflect.Struct:
		return "an object"
	}
	return "a whole number, with no point"
}
