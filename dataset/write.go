package dataset

import (
	"io"
	"path/filepath"
	"strconv"
	"strings"
)

// Labelled is a row of a labels.csv.
type Labelled struct {
	File  string // the image's path from the folder that holds the table
	Label int    // the index of its class, or -1 if that is unknown
}

// WriteLabels writes a labels.csv that Walk reads back. A name that a spreadsheet could take for a formula
// is written as "./name".
func WriteLabels(w io.Writer, rows []Labelled) error {
	var text strings.Builder
	text.WriteString("file,label\n")
	for _, r := range rows {
		file, label := filepath.ToSlash(r.File), ""
		if strings.IndexAny(file, "=+-@ \t\r\n") == 0 {
			file = "./" + file
		}
		// encoding/csv leaves semicolons and tabs bare, at which many spreadsheets start a new cell.
		if strings.ContainsAny(file, ",;\"\t\r\n") {
			file = `"` + strings.ReplaceAll(file, `"`, `""`) + `"`
		}
		if r.Label >= 0 {
			label = strconv.Itoa(r.Label)
		}
		text.WriteString(file + "," + label + "\n")
	}
	_, err := io.WriteString(w, text.String())
	return err
}
