package dataset

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/vitshield/vitshield/pixels"
)

// checkArchive holds that a zip file gets an answer, and that its samples lie in it and have labels in range.
func checkArchive(t *testing.T, path, content string) {
	check(t, os.WriteFile(path, []byte(content), 0o600))
	for _, o := range []Options{labelled(pets), {Labels: true, Split: test}} {
		answers := 0
		for s, err := range Walk([]string{path}, o) {
			if answers++; !strings.HasPrefix(s.Path, path) || s.Label < -1 || o.Classes != nil && s.Label >= len(pets) {
				t.Errorf("got %+v", s)
			}
			if err == nil {
				_, _ = s.Open()
			}
		}
		if answers == 0 {
			t.Error("neither an image nor an error")
		}
	}
	samples, classes, err := List([]string{path}, Options{Labels: true, Split: test})
	if (err == nil) == (len(samples) == 0) {
		t.Errorf("%d samples, error %v", len(samples), err)
	}
	for _, s := range samples {
		if s.Label >= len(classes) || strings.Contains(s.Name, "/") {
			t.Errorf("%+v among %d classes", s, len(classes))
		}
	}
}

// layouts are data sets as lines of specs, in which "#" stands for a CIFAR record's pixels and "|" for a line end.
var layouts = []string{
	"set/train/cat/1.png\nset/train/dog/1.png\nset/test/cat/2.png\n__MACOSX/._a.png=\x00\x05\x16\x07",
	"labels.csv=file;label|a.png;1|b\\c.png;cat\na.png\nb/c.png\n../up.png",
	"wnids.txt=n01443537|n01629819\ntrain/n01443537/images/a.png\nval/images/b.png\nval/val_annotations.txt=b.png\tn01629819\t0",
	"batches.meta.txt=dog|cat|2|3|4|5|6|7|8|9\ntest_batch.bin=\x01#\x09#\ndata_batch_1.bin=\x00#",
	"test.bin=\x01\x63#",
}

var expand = strings.NewReplacer("#", strings.Repeat("x", cifarBytes), "|", "\n")

func archiveOf(layout string) string {
	specs := strings.Split(layout, "\n")
	for i, spec := range specs {
		if name, content, ok := strings.Cut(spec, "="); ok {
			specs[i] = name + "=" + expand.Replace(content)
		}
	}
	return archive(specs...)
}

// FuzzArchive takes its input both as a zip file and as the layout of one, where checksums would otherwise shelter the parsers.
func FuzzArchive(f *testing.F) {
	for _, layout := range layouts {
		f.Add(layout)
		f.Add(archiveOf(layout))
	}
	f.Add(archive("test_batch.bin="+cifarRecord(3), "batches.meta.txt=a", "/=", "../x"))
	path := filepath.Join(f.TempDir(), "set.zip")
	f.Fuzz(func(t *testing.T, data string) {
		checkArchive(t, path, data)
		if len(data) < 1000 {
			checkArchive(t, path, archiveOf(data))
		}
	})
}

func TestDamagedDataSetsAlwaysGetAnAnswer(t *testing.T) {
	random, path := rand.New(rand.NewPCG(1, 1)), filepath.Join(t.TempDir(), "set.zip")
	damage := func(text string) string {
		data := []byte(text)
		data[random.IntN(len(data))] = data[random.IntN(len(data))]
		return string(data)
	}
	for _, layout := range layouts {
		for range 10 {
			checkArchive(t, path, damage(archiveOf(layout)))
			checkArchive(t, path, archiveOf(damage(layout)))
		}
	}
}

func TestAHugeMemberIsRefusedUnread(t *testing.T) {
	var file bytes.Buffer
	w := zip.NewWriter(&file)
	_, err := w.CreateRaw(&zip.FileHeader{Name: "a.png", Method: zip.Deflate, UncompressedSize64: pixels.MaxFileBytes + 1})
	check(t, errors.Join(err, w.Close()))
	create(t, "z.zip="+file.String())
	expect(t, "z.zip", Options{}, "z.zip/a.png ! over the limit")
}

func TestAWalkEndsWithItsContext(t *testing.T) {
	create(t, "a.txt=", "b.txt=", "c.png")
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	skipped := 0
	_, _, err := List([]string{".", "."}, Options{Context: ctx, Skipped: func(string) { skipped++; cancel() }})
	if !errors.Is(err, context.Canceled) || skipped != 1 {
		t.Errorf("error %v after %d files", err, skipped)
	}
}
