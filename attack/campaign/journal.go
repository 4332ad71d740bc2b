package campaign

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// A journal says which run wrote a folder, and what came of each image. It is a line of JSON for the run, and then one
// for each image, which is written before the image is.
type journal struct {
	header
	entries []entry
}

type header struct {
	Format  string `json:"format"`
	Version int    `json:"version"`
	// Run is a digest of all that the images depend on, or empty if some of that has no name.
	Run string `json:"run"`
}

type entry struct {
	// Input is a digest of the clean image's name, label and pixels.
	Input string `json:"input"`
	// Record has no Path, and the file's base name as its Out.
	Record Record `json:"record"`
}

const journalFormat, journalVersion = "vitshield-attack", 1

// readJournal returns an empty journal if there is none. It leaves out a last line that was cut short.
func readJournal(path string) (j journal, err error) {
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return j, nil
	}
	if err != nil {
		return j, err
	}
	lines := json.NewDecoder(bytes.NewReader(wholeLines(data)))
	err = lines.Decode(&j.header)
	if err == nil && (j.Format != journalFormat || j.Version != journalVersion) {
		err = fmt.Errorf("it is version %d of %q", j.Version, j.Format)
	}
	for err == nil && lines.More() {
		var e entry
		err = lines.Decode(&e)
		if err == nil && e.Record.Out != filepath.Base(e.Record.Out) {
			err = fmt.Errorf("it names the file %q", e.Record.Out)
		}
		j.entries = append(j.entries, e)
	}
	if err != nil {
		return j, fmt.Errorf("the record %s of an earlier run can't be read (%w): name a new folder", path, err)
	}
	return j, nil
}

func (j journal) bytes() []byte {
	data := jsonLine(j.header)
	for _, e := range j.entries {
		data = append(data, jsonLine(e)...)
	}
	return data
}

func jsonLine(value any) []byte {
	line, _ := json.Marshal(value) // a record's numbers are finite
	return append(line, '\n')
}

func wholeLines(data []byte) []byte { return data[:bytes.LastIndexByte(data, '\n')+1] }
