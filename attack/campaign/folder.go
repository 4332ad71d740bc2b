package campaign

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"

	"github.com/vitshield/vitshield/dataset"
	"github.com/vitshield/vitshield/internal/atomicfile"
	"github.com/vitshield/vitshield/pixels"
)

const (
	labelsName = "labels.csv"
	// stateName is a hidden folder, with the journal and a lock.
	stateName = ".vitshield-attack"
)

// A folder is the output of a campaign. Its table gains a row with each image, so that it is right while another
// program reads it, and however the run ends.
type folder struct {
	path   string
	lock   *flock.Flock
	taken  map[string]bool // names in lower case, since many file systems ignore case
	copies map[string]int  // of each stem, likewise
}

func (f *folder) journalPath() string { return filepath.Join(f.path, stateName, "journal") }
func (f *folder) labelsPath() string  { return filepath.Join(f.path, labelsName) }

// Check refuses an output folder that can't be written, or in which adversarial images would mix with images that no
// campaign wrote. It makes nothing.
func Check(path string) error {
	_, _, err := (&folder{path: path}).survey()
	if err != nil {
		return err
	}
	for !exists(path) && path != filepath.Dir(path) {
		path = filepath.Dir(path)
	}
	return atomicfile.Check(filepath.Join(path, stateName+".probe"))
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// survey returns the journal of the images that are there, and the entries whose images are not.
func (f *folder) survey() (done journal, absent []entry, err error) {
	if pixels.IsImage(f.path, nil) {
		return done, nil, fmt.Errorf("%s is the name of an image: name a folder", f.path)
	}
	files, err := os.ReadDir(f.path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return done, nil, err
	}
	all, err := readJournal(f.journalPath())
	if err != nil {
		return done, nil, err
	}
	done.header = all.header
	own := map[string]bool{stateName: true, labelsName: all.Format != ""}
	for _, e := range all.entries {
		own[e.Record.Out] = true
		if exists(filepath.Join(f.path, e.Record.Out)) {
			done.entries = append(done.entries, e)
		} else {
			absent = append(absent, e)
		}
	}
	for _, file := range files {
		name := file.Name()
		if !own[name] && (file.IsDir() || strings.EqualFold(name, labelsName) || pixels.IsImage(name, nil)) {
			return done, nil, fmt.Errorf("%s already holds %q: name a new folder", f.path, name)
		}
	}
	return done, absent, nil
}

// open makes and locks the folder, and returns the entries of the images that the same run has finished.
func (f *folder) open(run string) ([]entry, error) {
	if err := Check(f.path); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(filepath.Join(f.path, stateName), 0o777); err != nil {
		return nil, err
	}
	f.lock = flock.New(filepath.Join(f.path, stateName, "lock"), flock.SetPermissions(0o666))
	locked, err := f.lock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("locking %s: %w", f.path, err)
	}
	if !locked {
		return nil, fmt.Errorf("another run is writing to %s", f.path)
	}
	done, err := f.mend(run)
	if err != nil {
		return nil, errors.Join(err, f.close())
	}
	f.taken, f.copies = map[string]bool{}, map[string]int{}
	for _, e := range done {
		f.taken[strings.ToLower(e.Record.Out)] = true
	}
	return done, nil
}

// mend takes out of the journal and the table whatever has no image, as a kill may leave it.
func (f *folder) mend(run string) ([]entry, error) {
	done, absent, err := f.survey()
	if err != nil {
		return nil, err
	}
	if len(done.entries) > 0 && (run == "" || run != done.Run) {
		return nil, fmt.Errorf("%s already holds the images of an attack with other settings: name a new folder", f.path)
	}
	table, err := os.ReadFile(f.labelsPath())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	table = wholeLines(table)
	for _, e := range absent {
		table = bytes.Replace(table, append([]byte("\n"), row(e)...), []byte("\n"), 1)
	}
	if len(table) == 0 {
		table = rows(done.entries...)
	}
	done.header = header{journalFormat, journalVersion, run}
	// A table needs a journal beside it to count as a campaign's own, and loses its rows before the journal forgets them.
	if !exists(f.journalPath()) {
		if err := writeFile(f.journalPath(), done.bytes()); err != nil {
			return nil, err
		}
	}
	if err := writeFile(f.labelsPath(), table); err != nil {
		return nil, err
	}
	return done.entries, writeFile(f.journalPath(), done.bytes())
}

// rows returns a table with its header.
func rows(entries ...entry) []byte {
	var labelled []dataset.Labelled
	for _, e := range entries {
		labelled = append(labelled, dataset.Labelled{File: e.Record.Out, Label: e.Record.Label})
	}
	var table bytes.Buffer
	_ = dataset.WriteLabels(&table, labelled) // a buffer takes all
	return table.Bytes()
}

func row(e entry) []byte { return rows(e)[len(rows()):] }

// add writes an entry's image. That comes last: a row without its image is ignored, but an image without its row is an
// error to whoever reads the folder.
func (f *folder) add(e entry, file []byte) error {
	if err := appendTo(f.journalPath(), jsonLine(e)); err != nil {
		return err
	}
	if err := appendTo(f.labelsPath(), row(e)); err != nil {
		return err
	}
	return writeFile(filepath.Join(f.path, e.Record.Out), file)
}

// appendTo adds all of a line to a file, or none of it.
func appendTo(path string, line []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	end, err := file.Seek(0, io.SeekEnd)
	if err != nil {
		return errors.Join(err, file.Close())
	}
	_, err = file.Write(line)
	if err != nil {
		return errors.Join(err, file.Truncate(end), file.Close())
	}
	return errors.Join(file.Sync(), file.Close())
}

func writeFile(path string, data []byte) error {
	return atomicfile.Write(path, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

// maxStem, in bytes, leaves room within a file system's 255 for a number, an extension and a temporary name.
const maxStem = 200

// freeName returns photo.png for the stem photo, and then photo-2.png and so on.
func (f *folder) freeName(stem, extension string) string {
	stem = strings.NewReplacer("/", "_", `\`, "_", ":", "_").Replace(stem) // an archive's names can hold these
	stem = strings.ToValidUTF8(stem[:min(len(stem), maxStem)], "_")        // as the journal's JSON will give it back
	for key := strings.ToLower(stem); ; {
		f.copies[key]++
		name := stem + extension
		if f.copies[key] > 1 {
			name = fmt.Sprintf("%s-%d%s", stem, f.copies[key], extension)
		}
		if !f.taken[strings.ToLower(name)] && !exists(filepath.Join(f.path, name)) {
			f.taken[strings.ToLower(name)] = true
			return name
		}
	}
}

func (f *folder) close() error { return f.lock.Unlock() }
