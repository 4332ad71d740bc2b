package dataset

import (
	"errors"
	"fmt"
	"image"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vitshield/vitshield/pixels"
)

// entry is a file or a folder, on the disk or in an archive. An fs.FS would refuse names that aren't UTF-8.
type entry struct {
	path, name string
	mode       fs.FileMode // of a link's target
	linked     bool
	member     *member // nil on the disk
}

var errNotRegular = errors.New("not a regular file")

func diskEntry(path string) (entry, error) {
	info, err := os.Stat(path)
	if err != nil {
		return entry{}, err
	}
	return entry{path: path, name: filepath.Base(path), mode: info.Mode().Type()}, nil
}

// inside is the path of something in a folder. filepath.Join would resolve ".." wrongly after a link.
func (e entry) inside(name string) string {
	switch {
	case e.path == ".":
		return name
	case os.IsPathSeparator(e.path[len(e.path)-1]):
		return e.path + name
	}
	return e.path + string(filepath.Separator) + name
}

// list returns a folder's entries in name order.
func (e entry) list() ([]entry, error) {
	if e.member != nil {
		return e.member.children, nil
	}
	found, err := os.ReadDir(e.path)
	entries := make([]entry, len(found))
	for i, f := range found {
		entries[i] = entry{path: e.inside(f.Name()), name: f.Name(), mode: f.Type()}
		if f.Type()&(fs.ModeSymlink|fs.ModeIrregular) != 0 { // Windows calls a junction irregular
			if target, err := os.Stat(entries[i].path); err == nil {
				entries[i].mode, entries[i].linked = target.Mode().Type(), true
			}
		}
	}
	return entries, err
}

// parent returns the folder that holds e, unless e is at the top.
func (e entry) parent() (entry, bool) {
	if e.member != nil {
		return e.member.parent, e.member.parent.member != nil
	}
	path, err := filepath.Abs(e.path)
	dir := filepath.Dir(path)
	return entry{path: dir, name: filepath.Base(dir), mode: fs.ModeDir}, err == nil && dir != path
}

// readable refuses pipes and devices, on which a read may never end, and links to nothing.
func (e entry) readable() error {
	if e.mode&fs.ModeSymlink != 0 {
		return errors.New("a link that leads to no file")
	}
	if e.mode&^fs.ModeIrregular != 0 { // Windows calls a cloud placeholder irregular
		return errNotRegular
	}
	return nil
}

func (e entry) open() (io.ReadCloser, error) {
	if err := e.readable(); err != nil {
		return nil, err
	}
	if e.member != nil {
		return e.member.open()
	}
	return os.Open(e.path)
}

func (e entry) size() (int64, error) {
	if e.member != nil {
		return e.member.file.FileInfo().Size(), nil
	}
	info, err := os.Stat(e.path)
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}

// A readFunc decodes an open file.
type readFunc func(io.Reader) (image.Image, error)

// decode gives read an archive's entry as it would a file, with a size that the limits and the budget go by.
func (e entry) decode(read readFunc) (image.Image, error) {
	open := e.open
	if e.member == nil { // a pipe that was asked for by name is read too
		open = func() (io.ReadCloser, error) { return os.Open(e.path) }
	}
	r, err := open()
	if err != nil {
		return nil, describe(e.path, err)
	}
	defer r.Close()
	img, err := read(r)
	return img, describe(e.path, err)
}

func (e entry) hasImageName() bool { return !e.mode.IsDir() && pixels.IsImage(e.name, nil) }

// isImage reports whether a file has an image's extension or signature.
func (e entry) isImage() (bool, error) {
	if err := e.readable(); err != nil {
		if e.hasImageName() {
			return false, err
		}
		return false, nil
	}
	sidecar := strings.HasPrefix(e.name, "._")
	if e.hasImageName() && !sidecar {
		return true, nil
	}
	r, err := e.open()
	if err != nil {
		return false, err
	}
	defer r.Close()
	head, err := io.ReadAll(io.LimitReader(r, pixels.HeadBytes))
	if sidecar && strings.HasPrefix(string(head), "\x00\x05\x16\x07") { // macOS keeps a.jpg's attributes in ._a.jpg
		return false, err
	}
	return pixels.IsImage(e.name, head), err
}

// find returns the first of names that a file among entries has, in any letter case.
func find(entries []entry, names ...string) (entry, bool) {
	for _, name := range names {
		if i := slices.IndexFunc(entries, func(e entry) bool { return !e.mode.IsDir() && strings.EqualFold(e.name, name) }); i >= 0 {
			return entries[i], true
		}
	}
	return entry{}, false
}

// describe puts a path before an error, once.
func describe(path string, err error) error {
	if err == nil {
		return nil
	}
	if pathErr, ok := err.(*fs.PathError); ok && pathErr.Path == path { //nolint:errorlint // a wrapped one has context to keep
		err = pathErr.Err
	}
	return fmt.Errorf("%s: %w", path, err)
}
