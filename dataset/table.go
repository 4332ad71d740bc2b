package dataset

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/vitshield/vitshield/pixels"
)

const (
	labelsName      = "labels.csv"
	annotationsName = "val_annotations.txt" // Tiny-ImageNet's: tabs, no header, and boxes after the label
	maxTitleRows    = 50
)

var errNotUTF8 = errors.New(`the table is not in UTF-8: save it as "CSV UTF-8"`)

// The headings of the two columns, folded, from the most to the least preferred.
var (
	fileHeadings  = []string{"file", "filename", "file name", "path", "image"}
	labelHeadings = []string{"label", "class"}
)

// table is a file of labels. Its faults come out image by image, so that one bad row fails one image.
type table struct {
	path string
	err  error
	// legacy means that the text isn't UTF-8. Its encoding is not guessed, so only its plain rows are sure to be understood.
	legacy bool
	// The rows by their file: as written, and with the liberties that Windows and spreadsheets take.
	exact, loose map[string]row
}

type row struct {
	label    string
	line     int
	short    bool // it ends before the label's column
	conflict int  // the line of a row that gives the file another label
}

// findTable reads the table among a folder's entries, if there is one.
func findTable(entries []entry) *table {
	file, ok := find(entries, labelsName, annotationsName)
	if !ok {
		return nil
	}
	t := &table{path: file.path, exact: map[string]row{}, loose: map[string]row{}}
	text, err := readText(file)
	if err == nil {
		err = t.parse(text, strings.EqualFold(file.name, annotationsName))
	}
	t.err = describe(t.path, err)
	return t
}

// columns says where a table keeps what.
type columns struct {
	separator   rune
	file, label int
	firstLine   int
}

func (t *table) parse(text string, annotations bool) error {
	t.legacy = !utf8.ValidString(text)
	c, ok := columns{separator: '\t', label: 1}, true
	if !annotations {
		c, ok = findColumns(text)
	}
	if !ok {
		return errors.New(`found no header with the columns "file" and "label"`)
	}
	dir, _ := filepath.Abs(filepath.Dir(t.path))
	for r := newCSVReader(text, c.separator); ; {
		cells, err := r.Read()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		line, _ := r.FieldPos(0)
		if line < c.firstLine || len(cells) <= c.file {
			continue
		}
		next := row{line: line, short: len(cells) <= c.label}
		if !next.short {
			next.label = strings.TrimSpace(cells[c.label])
		}
		file := cells[c.file]
		if relative, err := filepath.Rel(dir, file); err == nil && filepath.IsAbs(file) {
			file = filepath.ToSlash(relative)
		}
		addRow(t.exact, path.Clean(file), next)
		addRow(t.loose, loosen(file), next)
	}
}

// findColumns looks for the header, past any title rows, under each separator that spreadsheets use.
// A table of just two columns needs none.
func findColumns(text string) (columns, bool) {
	for _, separator := range ",;\t|" {
		r := newCSVReader(text, separator)
		for range maxTitleRows {
			cells, err := r.Read()
			if err != nil {
				break
			}
			line, _ := r.FieldPos(0)
			if file, label := heading(cells, fileHeadings), heading(cells, labelHeadings); file >= 0 && label >= 0 {
				return columns{separator, file, label, line + 1}, true
			}
			if len(cells) == 2 && !strings.ContainsAny(cells[0], ",;\t|") && pixels.IsImage(strings.TrimSpace(cells[0]), nil) {
				return columns{separator, 0, 1, line}, true
			}
		}
	}
	return columns{}, false
}

func heading(cells, wanted []string) int {
	for _, name := range wanted {
		if i := slices.IndexFunc(cells, func(cell string) bool { return fold(strings.TrimPrefix(cell, "#")) == name }); i >= 0 {
			return i
		}
	}
	return -1
}

func newCSVReader(text string, separator rune) *csv.Reader {
	r := csv.NewReader(strings.NewReader(text))
	r.Comma, r.FieldsPerRecord, r.LazyQuotes, r.TrimLeadingSpace = separator, -1, true, separator != '\t'
	return r
}

// loosen also composes accents, which macOS may store apart from their letters, and takes a no-break space for a space.
func loosen(file string) string {
	file = norm.NFKC.String(file)
	return path.Clean(strings.ToLower(strings.ReplaceAll(strings.TrimSpace(file), `\`, "/")))
}

func addRow(rows map[string]row, file string, next row) {
	if first, ok := rows[file]; ok {
		if first.label != next.label {
			first.conflict = cmp.Or(first.conflict, next.line)
		}
		next = first
	}
	rows[file] = next
}

// lookup returns the label of the file at a slash-separated path from the table's folder.
// Files in a folder named "images" may be listed without it.
func (t *table) lookup(file string, classes *matcher) (l label, listed bool) {
	if t.err != nil {
		return failed(t.err), true
	}
	r := cmp.Or(t.exact[file], t.loose[loosen(file)], t.loose[strings.TrimPrefix(loosen(file), imagesFolder+"/")])
	switch {
	case r.line == 0 && t.legacy && utf8.RuneCountInString(file) < len(file):
		// This counts as listed, since its row may be one that couldn't be read.
		return failed(fmt.Errorf("%s has no row for %q, and %w", t.path, file, errNotUTF8)), true
	case r.line == 0:
		return failed(fmt.Errorf("%s has no row for %q: add one, with an empty label if its class is unknown", t.path, file)), false
	case r.conflict != 0:
		l = failed(fmt.Errorf("line %d gives the same file another label", r.conflict))
	case r.short:
		l = failed(errors.New("the row has no label column"))
	case !utf8.ValidString(r.label):
		l = failed(fmt.Errorf("the label %q can't be read: %w", r.label, errNotUTF8))
	default:
		l = classes.cell(r.label)
	}
	if l.err != nil {
		l.err = fmt.Errorf("%s, line %d: %w", t.path, r.line, l.err)
	}
	return l, true
}
