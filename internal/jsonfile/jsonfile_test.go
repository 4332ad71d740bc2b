package jsonfile

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

type sample struct {
	Header
	Inner struct {
		Count int       `json:"count"`
		Rates []float64 `json:"rates"`
	} `json:"inner"`
}

const sampleText = `{
 "format": "sample", "version": 1,
 "inner": {"count": 16,
  "rates": [0.5]}
}
`

func read(text string) (s sample, err error) {
	err = Read(strings.NewReader(text), Header{"sample", 1}, &s)
	return s, err
}

func TestFilesAsEditorsSaveThem(t *testing.T) {
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(sampleText)
	for _, text := range []string{sampleText, wide, "\ufeff" + strings.ReplaceAll(sampleText, "\n", "\r\n")} {
		if s, err := read(text); err != nil || s.Inner.Count != 16 {
			t.Errorf("%q: got %+v, %v", text, s, err)
		}
	}
}

func TestSlipsAreNamedByLineOrKey(t *testing.T) {
	for _, c := range []struct{ old, edited, want string }{
		{`[0.5]`, `[0.5,]`, "line 4: "},
		{`16,`, `16, // more`, "line 3: "},
		{`16`, `16.0`, `"count" has a JSON number 16.0 where it needs a whole number`},
		{`0.5`, `"0.5"`, `"rates" has a JSON string where it needs a number`},
		{`"count"`, `"cuont"`, `unknown field "cuont"`},
		{sampleText, " \n", "empty"},
		{sampleText, "[]", "the file has a JSON array where it needs an object"},
	} {
		if _, err := read(strings.Replace(sampleText, c.old, c.edited, 1)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.edited, err, c.want)
		}
	}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestTextStopsAtItsLimit(t *testing.T) {
	if _, err := Text(endless{}, 1<<20); err == nil || !strings.Contains(err.Error(), "limit of 1 MiB") {
		t.Errorf("got %v", err)
	}
}
