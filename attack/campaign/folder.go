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

	"github.com/vitshield/vitshield/dataset"
	"github.com/vitshield/vitshield/internal/atomicfile"
	"github.com/vitshield/vitshield/pixels"
)

const labelsName = "labels.csv"

// Check refuses an output folder in which adversarial images would mix with others.
func Check(out string) error {
	if pixels.IsImage(out, nil) {
		return fmt.Errorf("%s is the name of an image: name a folder", out)
	}
	entries, err := os.ReadDir(out)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, e := range entries {
		if e.IsDir() || strings.EqualFold(e.Name(), labelsName) || pixels.IsImage(e.Name(), nil) {
			return fmt.Errorf("%s already holds %q: name a new folder", out, e.Name())
		}
	}
	return nil
}

// A folder is the output of a campaign. It appears with its first image, and its table gains a row with each, so that it is
// right while a co-process reads it, and however the run ends.
type folder struct {
	path   string
	labels *os.File
	copies map[string]int // of each stem, in lower case, since many file systems ignore case
}

// add writes a PNG file that is named after its input, and returns its path.
func (f *folder) add(input, extension string, png []byte, label int) (string, error) {
	name := f.freeName(input, extension)
	var table bytes.Buffer
	if err := dataset.WriteLabels(&table, []dataset.Labelled{{File: name, Label: label}}); err != nil {
		return "", err
	}
	header, row, _ := strings.Cut(table.String(), "\n")
	if err := f.create(header); err != nil {
		return "", err
	}
	// The row comes first: after a kill, a row without its image is ignored, but an image without its row is an error.
	path := filepath.Join(f.path, name)
	written, err := f.labels.WriteString(row)
	if err == nil {
		err = atomicfile.Write(path, func(w io.Writer) error {
			_, err := w.Write(png)
			return err
		})
	}
	if err != nil {
		end, seekErr := f.labels.Seek(-int64(written), io.SeekCurrent)
		if seekErr == nil {
			seekErr = f.labels.Truncate(end)
		}
		return "", errors.Join(err, seekErr)
	}
	return path, nil
}

// create makes the folder and its table, once. It fails if another run has made the table meanwhile.
func (f *folder) create(header string) (err error) {
	if f.labels != nil {
		return nil
	}
	if err := os.MkdirAll(f.path, 0o777); err != nil {
		return err
	}
	if f.labels, err = os.OpenFile(filepath.Join(f.path, labelsName), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666); err == nil {
		_, err = fmt.Fprintln(f.labels, header)
	}
	return err
}

// imageStem drops a name's extension, if it is an image's.
func imageStem(name string) string {
	if pixels.IsImage(name, nil) {
		return strings.TrimSuffix(name, filepath.Ext(name))
	}
	return name
}

// freeName returns photo.png for photo.jpg, and then photo-2.png and so on.
func (f *folder) freeName(input, extension string) string {
	stem := strings.NewReplacer("/", "_", `\`, "_", ":", "_").Replace(imageStem(input)) // an archive's names can hold these
	if f.copies == nil {
		f.copies = map[string]int{}
	}
	for key := strings.ToLower(stem); ; {
		name := stem + extension
		if f.copies[key]++; f.copies[key] > 1 {
			name = fmt.Sprintf("%s-%d%s", stem, f.copies[key], extension)
		}
		if _, err := os.Lstat(filepath.Join(f.path, name)); err != nil {
			return name
		}
	}
}

func (f *folder) close() error {
	if f.labels == nil {
		return nil
	}
	return errors.Join(f.labels.Sync(), f.labels.Close())
}
