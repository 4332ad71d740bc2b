package dataset

import (
	"archive/zip"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
)

const maxArchiveDepth = 64

// member is the part of an entry that lies in a zip archive.
type member struct {
	file     *zip.File // nil for a folder
	parent   entry
	children []entry
}

func (m *member) open() (io.ReadCloser, error) {
	if m.file.Flags&1 != 0 {
		return nil, errors.New("the archive is encrypted: unpack it first")
	}
	return m.file.Open()
}

// fileAt reads a file that it opens anew each time, so that samples hold nothing that needs closing.
type fileAt string

func (f fileAt) ReadAt(p []byte, offset int64) (int, error) {
	file, err := os.Open(string(f))
	if err != nil {
		return 0, err
	}
	defer file.Close()
	return file.ReadAt(p, offset)
}

// openArchive presents a zip file as a folder. Nothing is unpacked.
func openArchive(file entry) (entry, error) {
	size, err := file.size()
	if err != nil {
		return entry{}, err
	}
	archive, err := zip.NewReader(fileAt(file.path), size)
	if errors.Is(err, zip.ErrFormat) {
		return entry{}, errors.New("not a zip archive, or one that is cut off")
	}
	if err != nil {
		return entry{}, err
	}
	tree := folders{"/": {path: file.path, mode: fs.ModeDir, member: &member{}}}
	for _, f := range archive.File {
		name := strings.ReplaceAll(f.Name, `\`, "/") // as some Windows tools write them
		if strings.HasSuffix(name, "/") || f.Mode().IsDir() {
			continue
		}
		if name = path.Clean("/" + name); name == "/" || strings.Count(name, "/") > maxArchiveDepth {
			return entry{}, fmt.Errorf("member %.80q has no name, or lies over %d folders deep", f.Name, maxArchiveDepth)
		}
		tree.add(name, f.Mode().Type(), f)
	}
	for _, folder := range tree {
		slices.SortStableFunc(folder.member.children, func(a, b entry) int { return cmp.Compare(a.name, b.name) })
	}
	return tree["/"], nil
}

// folders holds an archive's folders by their rooted paths.
type folders map[string]entry

func (tree folders) add(name string, mode fs.FileMode, file *zip.File) entry {
	dir, base := path.Dir(name), path.Base(name)
	parent, ok := tree[dir]
	if !ok {
		parent = tree.add(dir, fs.ModeDir, nil)
		tree[dir] = parent
	}
	e := entry{path: parent.inside(base), name: base, mode: mode, member: &member{file: file, parent: parent}}
	parent.member.children = append(parent.member.children, e)
	return e
}
