package dataset

import (
	"errors"
	"fmt"
	"image"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// walker is the state of one walk.
type walker struct {
	Options
	classes  *matcher
	yield    func(Sample, error) bool
	stopped  bool
	yielded  int
	declared []string            // the first list of classes that the data gave
	beside   map[string]*setting // for single files, by folder
	followed map[string]bool     // the targets of links to folders under the current path
}

// scope is what a folder passes on to the entries in it.
type scope struct {
	table     *table
	fromTable string // the folder's path from the table's
	class     label
	settled   bool // the level of class folders is above
	ancestors []os.FileInfo
}

func newWalker(o Options, yield func(Sample, error) bool) *walker {
	if !o.Labels {
		o.Classes = nil
	}
	return &walker{Options: o, classes: newMatcher(o.Classes), yield: yield, beside: map[string]*setting{}}
}

func (w *walker) run(paths []string) {
	if w.Split != "" && w.Split != train && w.Split != test {
		w.fail(strings.Join(paths, ", "), fmt.Errorf("the split must be %q or %q, not %q", train, test, w.Split))
		return
	}
	if len(paths) == 0 {
		w.send(Sample{Label: -1}, fmt.Errorf("%w: no path was given", ErrNoImages))
	}
	for _, path := range paths {
		if w.halted() {
			return
		}
		if path == "-" {
			w.expectImages(path, w.pathList)
		} else {
			w.path(path)
		}
	}
}

func (w *walker) send(s Sample, err error) {
	w.yielded++
	w.stopped = w.stopped || !w.yield(s, err)
}

// halted reports whether the caller wants no more, or the context has ended.
func (w *walker) halted() bool {
	if !w.stopped && w.Context != nil && w.Context.Err() != nil {
		w.send(Sample{Label: -1}, w.Context.Err())
		w.stopped = true
	}
	return w.stopped
}

func (w *walker) fail(path string, err error) {
	w.send(Sample{Path: path, Name: filepath.Base(path), Label: -1}, describe(path, err))
}

func (w *walker) image(path, name string, l label, decode func(readFunc) (image.Image, error)) {
	if !w.Labels {
		l = unlabelled
	}
	s := Sample{Path: path, Name: name, Label: l.index, Class: l.text, origin: l.origin}
	s.decode, s.decoder = decode, &w.Decoder
	w.send(s, describe(path, l.err))
}

func (w *walker) skip(e entry) {
	if w.Skipped != nil {
		w.Skipped(e.path)
	}
}

// expectImages makes sure that a path gets an answer.
func (w *walker) expectImages(path string, visit func() error) {
	before := w.yielded
	err := visit()
	if err == nil && w.yielded == before {
		err = ErrNoImages
	}
	if err != nil {
		w.fail(path, err)
	}
}

func (w *walker) path(path string) {
	w.followed = map[string]bool{}
	w.expectImages(path, func() error {
		e, err := diskEntry(path)
		if err != nil {
			return err
		}
		if e.mode.IsDir() {
			return w.root(e)
		}
		if err := e.readable(); err != nil {
			return err
		}
		if strings.EqualFold(filepath.Ext(path), ".zip") {
			if e, err = openArchive(e); err != nil {
				return err
			}
			return w.folder(e, scope{class: unlabelled})
		}
		return w.single(e)
	})
}

func (w *walker) root(dir entry) error {
	absolute, err := filepath.Abs(dir.path)
	if err != nil {
		return err
	}
	dir.name = filepath.Base(absolute) // not "."
	return w.folder(dir, w.above(dir))
}

// above is the scope in which a walk starts. It is empty, except that a table may lie beside a folder named "images".
func (w *walker) above(dir entry) scope {
	s := scope{class: unlabelled}
	if parent, ok := dir.parent(); ok && w.Labels && dir.groupsImages() {
		entries, _ := parent.list() // the walk needs no access to it
		s.table, s.fromTable = findTable(entries), dir.name
	}
	return s
}

// setting is the scope of a single file, kept so that a long list of files reads each table once.
type setting struct {
	scope
	modified time.Time // the table's, since a co-process may outlive an edit
}

func (t *table) modified() time.Time {
	if t != nil {
		if info, err := os.Stat(t.path); err == nil {
			return info.ModTime()
		}
	}
	return time.Time{}
}

func (w *walker) single(file entry) error {
	dir, _ := file.parent()
	if format := cifarFormatOf(file); format != nil {
		siblings, _ := dir.list()
		return w.cifar(file, format, siblings)
	}
	l := unlabelled
	if w.Labels {
		s := w.settingOf(dir)
		l = s.class
		if s.table != nil {
			// A file named on its own may be a newcomer to the folder.
			if fromTable, listed := s.table.lookup(path.Join(s.fromTable, file.name), w.classes); listed {
				l = fromTable
			}
		}
	}
	w.image(file.path, file.name, l, file.decode)
	return nil
}

func (w *walker) settingOf(dir entry) *setting {
	if s := w.beside[dir.path]; s != nil && s.modified.Equal(s.table.modified()) {
		return s
	}
	s := &setting{scope: w.above(dir)}
	entries, _ := dir.list() // a folder may allow its files to be read but not listed
	if s.adoptTable(entries); s.table == nil {
		s.class = ownClass(dir, w.classes)
	}
	s.modified = s.table.modified()
	w.beside[dir.path] = s
	return s
}

func (s *scope) adoptTable(entries []entry) {
	if t := findTable(entries); t != nil {
		s.table, s.fromTable = t, ""
	}
}

// errSeen marks a folder that links lead to again.
var errSeen = errors.New("already walked")

// enter guards against loops. Following each link's target once also bounds the work where folders link to each other.
func (w *walker) enter(dir entry, s *scope) error {
	if dir.member != nil {
		return nil
	}
	info, err := os.Stat(dir.path)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(s.ancestors, func(a os.FileInfo) bool { return os.SameFile(a, info) }) {
		return errSeen
	}
	s.ancestors = append(s.ancestors, info)
	if !dir.linked {
		return nil
	}
	target, err := filepath.EvalSymlinks(dir.path)
	if w.followed[target] {
		return errSeen
	}
	w.followed[target] = err == nil
	return err
}

func (w *walker) folder(dir entry, s scope) error {
	if err := w.enter(dir, &s); err != nil {
		return err
	}
	c, err := dir.contents()
	if err != nil {
		return err
	}
	if w.Labels {
		s.adoptTable(c.entries)
		if list, ok := find(c.entries, "wnids.txt"); ok && w.declared == nil {
			if w.declared, err = readNames(list); err != nil {
				return err
			}
		}
	}
	var classOf map[string]label
	switch parts := c.parts(); {
	case s.settled:
	case parts != nil && w.Split != "":
		part, err := choosePart(parts, w.Split)
		if err != nil {
			return err
		}
		c.entries = []entry{part}
	case parts == nil && !c.wraps():
		s.settled = true
		s.class, classOf = w.classLevel(dir, c)
	}
	for _, e := range c.entries {
		if w.halted() {
			break
		}
		if err := w.visit(e, s, classOf, c.entries); errors.Is(err, errSeen) {
			w.skip(e)
		} else if err != nil {
			w.fail(e.path, err)
		}
	}
	return nil
}

// classLevel returns the class of the images that lie in dir itself, and those of its folders.
func (w *walker) classLevel(dir entry, c contents) (own label, classOf map[string]label) {
	if !w.Labels {
		return unlabelled, nil
	}
	classOf, matched := w.classes.group(c.folderNames())
	if matched {
		return unlabelled, classOf
	}
	if own = ownClass(dir, w.classes); own.index >= 0 {
		return own, nil
	}
	return own, classOf
}

// visit handles one entry of a folder whose scope is s.
func (w *walker) visit(e entry, s scope, classOf map[string]label, siblings []entry) error {
	s.fromTable = path.Join(s.fromTable, e.name)
	if e.mode.IsDir() && !e.isVisibleFolder() {
		w.skip(e)
		return nil
	}
	if e.mode.IsDir() {
		if class, ok := classOf[e.name]; ok {
			s.class = class
		}
		return w.folder(e, s)
	}
	if format := cifarFormatOf(e); format != nil && format.claims(e, siblings) {
		if w.Split != "" && w.Split != cifarPart(e) {
			return nil
		}
		return w.cifar(e, format, siblings)
	}
	isImage, err := e.isImage()
	switch {
	case err != nil:
		return err
	case !isImage:
		w.skip(e)
		return nil
	case s.table != nil:
		s.class, _ = s.table.lookup(s.fromTable, w.classes)
	}
	w.image(e.path, e.name, s.class, e.decode)
	return nil
}
