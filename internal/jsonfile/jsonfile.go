// Package jsonfile reads JSON files that people may have edited, and reads and writes the project's own versioned ones.
//
// A file may have any line ends and key order, in UTF-8 or in UTF-16 with a byte-order mark. It must stay strict JSON: a
// comment, a trailing comma or a quoted number is an error that names the line or the key.
package jsonfile

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"os"
)

// maxOwnBytes is the size of the largest file that Read takes.
const maxOwnBytes = 64 << 20

// Header opens every file. Embed it in the struct that is stored.
type Header struct {
	Format  string `json:"format"`
	Version int    `json:"version"`
}

// Read fills v from a file of want's format, and of its version or an earlier one. An unknown key is an error, since a mistyped
// setting would otherwise be ignored.
func Read(r io.Reader, want Header, v any) error {
	text, err := Text(r, maxOwnBytes)
	if err != nil {
		return err
	}
	var got Header
	switch err := Unmarshal(text, &got); {
	case err != nil:
		return fmt.Errorf("not a %s file, or a damaged one: %w", want.Format, err)
	case got.Format != want.Format:
		return fmt.Errorf("not a %s file: its \"format\" is %q", want.Format, got.Format)
	case got.Version < 1 || got.Version > want.Version:
		return fmt.Errorf("%s format version %d: this release reads up to version %d", want.Format, got.Version, want.Version)
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	return explain(text, decoder.Decode(v))
}

// Open passes a file of fsys to read. Its errors name the file.
func Open[T any](fsys fs.FS, name string, read func(io.Reader) (T, error)) (value T, err error) {
	file, err := fsys.Open(name)
	if err != nil {
		return value, err
	}
	defer file.Close()
	if value, err = read(file); err != nil {
		err = fmt.Errorf("%s: %w", name, err)
	}
	return value, err
}

// OpenPath is Open for a path of the operating system.
func OpenPath[T any](path string, read func(io.Reader) (T, error)) (T, error) {
	return Open(anyPath{}, path, read)
}

type anyPath struct{}

func (anyPath) Open(path string) (fs.File, error) { return os.Open(path) }

// Write writes v as indented JSON.
func Write(w io.Writer, v any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", " ")
	return encoder.Encode(v)
}
