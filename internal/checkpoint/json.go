// Package checkpoint holds what the model packages share of a checkpoint folder: its JSON files, the names of its tensors in each
// library's layout, and the passage of weights between it and an nn.Params.
package checkpoint

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"slices"

	"github.com/vitshield/vitshield/internal/jsonfile"
	"github.com/vitshield/vitshield/weights"
)

// The JSON files of a checkpoint folder.
const (
	ConfigFile    = "config.json"
	ProcessorFile = "preprocessor_config.json"
	// WholeProcessorFile may hold the image processor beside a tokenizer's settings, and then takes precedence.
	WholeProcessorFile = "processor_config.json"
)

// maxJSONBytes leaves room for the names of many times ImageNet-21k's classes.
const maxJSONBytes = 32 << 20

func readJSON[T any](fsys fs.FS, name string, parse func(text []byte) (T, error)) (T, error) {
	return jsonfile.Open(fsys, name, func(r io.Reader) (value T, _ error) {
		text, err := jsonfile.Text(r, maxJSONBytes)
		if err != nil {
			return value, err
		}
		return parse(text)
	})
}

// ReadConfig passes the text of a folder's config.json to parse. Its errors name the file.
func ReadConfig[T any](fsys fs.FS, parse func(text []byte) (T, error)) (T, error) {
	value, err := readJSON(fsys, ConfigFile, parse)
	if !errors.Is(err, fs.ErrNotExist) {
		return value, err
	}
	if _, statErr := fs.Stat(fsys, weights.AdapterConfigName); statErr == nil {
		err = fmt.Errorf("%w: the folder holds only an adapter; vitshield.OpenModel and hub.Client.Open find its base model", err)
	}
	return value, err
}

// InConfig names config.json in an error, unless that is nil.
func InConfig(err error) error {
	if err != nil {
		return fmt.Errorf("%s: %w", ConfigFile, err)
	}
	return nil
}

// Files holds the text of a folder's JSON files by name. As an fs.FS it lets Save read what it is about to write.
type Files map[string][]byte

// Add stores value as the named file.
func (f Files) Add(name string, value any) error {
	text, err := json.MarshalIndent(value, "", "  ")
	f[name] = append(text, '\n')
	return err
}

// Open implements fs.FS.
func (f Files) Open(name string) (fs.File, error) {
	if f[name] == nil {
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
	}
	return openText{bytes.NewReader(f[name])}, nil
}

type openText struct{ io.Reader }

func (openText) Stat() (fs.FileInfo, error) { return nil, errors.ErrUnsupported }
func (openText) Close() error               { return nil }

// Convert moves values between a struct and a map by their JSON names.
func Convert(from, to any) error {
	text, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return jsonfile.Unmarshal(text, to)
}

// isSet reports whether Python takes a JSON value for true.
func isSet(value any) bool {
	switch v := value.(type) {
	case map[string]any:
		return len(v) > 0
	case []any:
		return len(v) > 0
	}
	return value != nil && value != false && value != "" && value != 0.0
}

// Pair is a height and a width, which a file may give as one number.
type Pair [2]int

// UnmarshalJSON reads a number or a list of two.
func (p *Pair) UnmarshalJSON(text []byte) error { return oneOrEach(text, p[:]) }

// MarshalJSON writes a square as one number, the form that every version of the libraries reads.
func (p Pair) MarshalJSON() ([]byte, error) {
	if p[0] == p[1] {
		return json.Marshal(p[0])
	}
	return json.Marshal([2]int(p))
}

// Square returns the side of a pair that must be square.
func (p Pair) Square(key string) (int, error) {
	if p[0] != p[1] {
		return 0, fmt.Errorf("%s %v is not supported: it must be square", key, [2]int(p))
	}
	return p[0], nil
}

// channels holds a value for each colour, which a file may give as one number.
type channels [3]float32

func (c *channels) UnmarshalJSON(text []byte) error { return oneOrEach(text, c[:]) }

// oneOrEach fills dst from a list of its length or from one number, and leaves it alone for null.
func oneOrEach[T any](text []byte, dst []T) error {
	var list []*T // pointers, so that a null among them isn't read as zero
	if err := json.Unmarshal(text, &list); err == nil && (list == nil || len(list) == len(dst)) && !slices.Contains(list, nil) {
		for i, value := range list {
			dst[i] = *value
		}
		return nil
	}
	if err := json.Unmarshal(text, &dst[0]); err != nil {
		kind := "number"
		if _, whole := any(dst[0]).(int); whole {
			kind = "whole number (with no point)"
		}
		return fmt.Errorf("%.40s is neither a %s nor a list of %d", bytes.Join(bytes.Fields(text), nil), kind, len(dst))
	}
	for i := range dst {
		dst[i] = dst[0]
	}
	return nil
}

// Floor is Python's int() of a positive size. What is absurd stays so, on any CPU, for validation to refuse.
func Floor(size float64) int {
	if !(size >= 0 && size < math.MaxInt32) {
		return math.MaxInt32
	}
	return int(size)
}

// Ratio returns a number that gives a when it is multiplied by b and floored.
func Ratio(a, b int) float64 {
	ratio := float64(a) / float64(b)
	if Floor(ratio*float64(b)) < a {
		return math.Nextafter(ratio, math.Inf(1))
	}
	return ratio
}
