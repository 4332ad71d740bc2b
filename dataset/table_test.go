package dataset

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
)

func utf16(text string) string {
	encoded, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	return encoded
}

var savedTables = map[string]string{
	"plain":          "file,label\na.png,1\nsub/b c.png,2\n",
	"Excel":          "\ufeffFile;Label;\r\na.png;1;\r\n;;\r\nsub\\b c.png;2;\r\n",
	"old Mac":        "file,label\ra.png,1\rsub/b c.png,2",
	"Unicode text":   utf16("file\tlabel\r\na.png\t1\r\nsub/b c.png\t2\r\n"),
	"title":          "sep=,\nPets, 2024\n\nfile,label\na.png,1\nsub/b c.png,2\nTotal\n",
	"no header":      "a.png;1\nsub/b c.png;2\n",
	"typed":          " label , file \n 1 , ./A.PNG \n2, \"sub/b c.png\"\n",
	"pandas":         ",file,label\n0,a.png,1.0\n1,sub/b c.png,2.0\n2,gone.png,\n",
	"NumPy":          "a.png,1.000000000000000000e+00\nsub/b c.png,2.00E+00\n",
	"pasted":         "a.png,1\nsub/b\u00a0c.png,2\n",
	"names":          "filename,class\na.png,Cat\nsub/b c.png,guinea_pig\n",
	"repeated rows":  "file,label\na.png,1\nfile,label\na.png,1\nsub/b c.png,2\n",
	"unused bad row": "file,label\ngone.png,99\na.png,1\nsub/b c.png,2\n",
}

func TestTablesAsPeopleSaveThem(t *testing.T) {
	for kind, text := range savedTables {
		t.Run(kind, func(t *testing.T) {
			create(t, "d/a.png", "d/sub/b c.png", "d/Labels.CSV="+text)
			expect(t, "d d/a.png", labelled(pets), "d/a.png 1", "d/sub/b c.png 2", "d/a.png 1")
		})
	}
}

func TestBadRowFailsOnlyItsImage(t *testing.T) {
	for rows, want := range map[string]string{
		"a.png,3":          "! labels.csv, line 2: label 3 is outside the classes 0 to 2",
		"a.png,horse":      `! line 2: "horse" is not one of the model's classes`,
		"a.png,1.5":        "! not one of",
		"a.png,0\na.png,1": "! line 3 gives the same file another label",
		"a.png":            "! no label column",
		"a.jpg,0":          `! no row for "a.png"`,
		"a.png,b\xeate":    "! save it as",
		"a.png,":           "-1",
		"A.png,0\na.png,2": "2",
	} {
		create(t, "a.png", "b.png", "labels.csv=file,label\n"+rows+"\nb.png,1")
		expect(t, ".", labelled(pets), "a.png "+want, "b.png 1")
	}
}

func TestWhichTableApplies(t *testing.T) {
	create(t, "d/labels.csv=file,label\ndog/a.png,1\nb.png,2", "d/dog/a.png", "d/images/b.png", "d/new.png", "d/own/labels.csv=c.png,0", "d/own/c.png",
		"bad/labels.csv=what,ever", "bad/a.png", "abs/a.png")
	expect(t, "d", labelled(pets), "d/dog/a.png 1", "d/images/b.png 2", "d/new.png ! no row", "d/own/c.png 0")
	expect(t, "d/images d/images/b.png d/new.png", labelled(pets), "d/images/b.png 2", "d/images/b.png 2", "d/new.png -1")
	expect(t, "bad", labelled(pets), "bad/a.png ! bad/labels.csv: found no header")

	absolute, err := filepath.Abs("abs/a.png")
	check(t, err)
	check(t, os.WriteFile("abs/labels.csv", []byte("file,label\n"+absolute+",2"), 0o666))
	expect(t, "abs", labelled(pets), "abs/a.png 2")
}

func TestDecomposedAccents(t *testing.T) {
	create(t, "z.zip="+archive("cafe\u0301.png", "labels.csv=caf\u00e9.png,1"))
	expect(t, "z.zip", labelled(pets), "z.zip/cafe\u0301.png 1")
}

func TestALegacyCodePageFailsOnlyTheAccentedNames(t *testing.T) {
	create(t, "a.png", "caf\u00e9.png", "labels.csv=file,label\na.png,1\ncaf\xe9.png,2")
	expect(t, ". caf\u00e9.png", labelled(pets), "a.png 1", "caf\u00e9.png ! not in UTF-8", "caf\u00e9.png ! not in UTF-8")
}

func TestOversizedTable(t *testing.T) {
	create(t, "a.png", "labels.csv=")
	check(t, os.Truncate("labels.csv", maxTextBytes+1))
	expect(t, ".", labelled(pets), "a.png ! over the limit")
}

func TestWriteLabels(t *testing.T) {
	rows := []Labelled{{" a.png", 0}, {"-1+2.png", 1}, {"=SUM(1,2).png", 2}, {"@a.png", -1}, {"a.png", 1}, {"b;=c.png", 0}, {"sub/é.png", 2}}
	if runtime.GOOS != "windows" {
		rows = append(rows, Labelled{"two\n\"lines\"\\.png", 1})
	}
	var text strings.Builder
	check(t, WriteLabels(&text, rows))
	want := "file,label\n./ a.png,0\n./-1+2.png,1\n\"./=SUM(1,2).png\",2\n./@a.png,\na.png,1\n\"b;=c.png\",0\n"
	if !strings.HasPrefix(text.String(), want) {
		t.Errorf("wrote\n%s", &text)
	}

	create(t, "labels.csv="+text.String(), "sub/é.png")
	for _, r := range rows {
		check(t, os.WriteFile(r.File, []byte(picture), 0o666))
	}
	var got []Labelled
	for s, err := range Walk([]string{"."}, labelled(pets)) {
		check(t, err)
		got = append(got, Labelled{filepath.ToSlash(s.Path), s.Label})
	}
	if diff := cmp.Diff(rows, got); diff != "" {
		t.Error(diff)
	}
}

func FuzzTable(f *testing.F) {
	for _, text := range savedTables {
		f.Add(text, false)
	}
	f.Add("a.png\tcat\t0\t0\t9\t9\n", true)
	classes := newMatcher(pets)
	f.Fuzz(func(t *testing.T, text string, annotations bool) {
		parsed := &table{exact: map[string]row{}, loose: map[string]row{}}
		parsed.err = parsed.parse(text, annotations)
		if l, _ := parsed.lookup("a.png", classes); l.index < -1 || l.index >= len(pets) || (l.err != nil && l.index != -1) {
			t.Errorf("got %+v", l)
		}
	})
}
