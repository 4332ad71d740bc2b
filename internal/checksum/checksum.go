// Package checksum notices damage to stored files, and careless edits. It proves nothing against someone who can write
// the checksum too.
package checksum

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"

	"github.com/vitshield/vitshield/internal/jsonfile"
)

// ErrMismatch means that something has changed since its checksum was taken.
var ErrMismatch = errors.New("it was edited or damaged after it was written: its checksum doesn't match")

// Of returns the checksum of a value's JSON, which survives an editor's changes to spaces, line ends and key order.
// For a struct that stores its own checksum, pass a copy in which that field is empty.
func Of(value any) (string, error) {
	hash := sha256.New()
	err := json.NewEncoder(hash).Encode(value)
	return fmt.Sprintf("%x", hash.Sum(nil)), err
}

// Verify compares a value with its stored checksum. A file from before there were checksums has none, and passes.
func Verify(stored string, value any) error {
	sum, err := Of(value)
	if err == nil && stored != "" && sum != stored {
		return ErrMismatch
	}
	return err
}

// Files returns the checksum of each named file. That of a JSON file is the checksum of its value.
func Files(fsys fs.FS, names ...string) (map[string]string, error) {
	sums := map[string]string{}
	for _, name := range names {
		read := ofBytes
		if path.Ext(name) == ".json" {
			read = ofJSON
		}
		sum, err := jsonfile.Open(fsys, name, read)
		if err != nil {
			return nil, err
		}
		sums[name] = sum
	}
	return sums, nil
}

// VerifyFiles compares files with what Files returned, and names one that differs.
func VerifyFiles(fsys fs.FS, stored map[string]string) error {
	names := slices.Sorted(maps.Keys(stored))
	sums, err := Files(fsys, names...)
	if err != nil {
		return err
	}
	for _, name := range names {
		if sums[name] != stored[name] {
			return fmt.Errorf("%s: %w", name, ErrMismatch)
		}
	}
	return nil
}

func ofBytes(r io.Reader) (string, error) {
	hash := sha256.New()
	_, err := io.Copy(hash, r)
	return fmt.Sprintf("%x", hash.Sum(nil)), err
}

func ofJSON(r io.Reader) (string, error) {
	const maxBytes = 64 << 20
	text, err := jsonfile.Text(r, maxBytes)
	if err != nil {
		return "", err
	}
	var value any
	if err := jsonfile.Unmarshal(text, &value); err != nil {
		return "", err
	}
	return Of(value)
}
