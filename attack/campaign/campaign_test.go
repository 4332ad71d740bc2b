package campaign

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/vitshield/vitshield/attack"
	"github.com/vitshield/vitshield/dataset"
	"github.com/vitshield/vitshield/internal/testmodel"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/pixels"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// counted is an attack that counts its images.
type counted struct {
	attack.PGD
	images *atomic.Int64
}

func (c counted) Identity() string { return "counted " + c.PGD.Identity() }

func (c counted) Perturb(t *nn.Tape, dst nn.Tensor, m nn.Model, x nn.Tensor, y []int) error {
	c.images.Add(1)
	return c.PGD.Perturb(t, dst, m, x, y)
}

// A trial has four inputs, three of them with one stem and one with a very long name.
type trial struct {
	*testing.T
	inputs  string
	options Options
	images  *atomic.Int64
}

func newTrial(t *testing.T) trial {
	a := counted{attack.PGD{Eps: 0.1, Step: 0.1, Steps: 1, RandomStart: true}, new(atomic.Int64)}
	tr := trial{t, t.TempDir(), Options{Attack: a, Model: testmodel.NewViT(), Seed: new(uint64(1))}, a.images}
	names := []string{"a/photo.png", "b/PHOTO.png", "c/photo.png", "d/" + strings.Repeat("é", 125) + ".png"}
	for i, img := range testmodel.Images(len(names), 1) {
		var file bytes.Buffer
		path := filepath.Join(tr.inputs, names[i])
		must(t, pixels.EncodePNG(&file, img))
		must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		must(t, os.WriteFile(path, file.Bytes(), 0o600))
	}
	return tr
}

// run calls after, if it is set, with the number of records so far, and stops if that returns false.
func (tr trial) run(out string, after func(n int) bool) (records []Record, err error) {
	c, err := Open(out, tr.options)
	if err != nil {
		return nil, err
	}
	for r, failure := range c.Run(tr.Context(), dataset.Walk([]string{tr.inputs}, dataset.Options{})) {
		err = errors.Join(err, failure)
		r.Out = filepath.Base(r.Out)
		records = append(records, r)
		if after != nil && !after(len(records)) {
			break
		}
	}
	return records, errors.Join(err, c.Close())
}

func contents(t *testing.T, dir string) map[string]string {
	files := map[string]string{}
	must(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, _ fs.DirEntry, _ error) error {
		data, _ := os.ReadFile(filepath.Join(dir, name))
		files[name] = string(data)
		return nil
	}))
	return files
}

func TestAStoppedRunEndsAsAnUnbrokenOne(t *testing.T) {
	tr, whole := newTrial(t), t.TempDir()
	want, err := tr.run(whole, nil)
	must(t, err)
	cutShort := func(path string, by int64) {
		info, err := os.Stat(path)
		must(t, err)
		must(t, os.Truncate(path, info.Size()-by))
	}
	thirdRow := int64(len(fmt.Sprintf("photo-3.png,%d\n", want[2].Label)))
	// These undo the third image's writes, to each point at which a kill could have come.
	for name, undo := range map[string]func(f folder){
		"before the image": func(folder) {},
		"within the row":   func(f folder) { cutShort(f.labelsPath(), 4) },
		"before the row":   func(f folder) { cutShort(f.labelsPath(), thirdRow) },
		"within the entry": func(f folder) {
			cutShort(f.labelsPath(), thirdRow)
			cutShort(f.journalPath(), 9)
		},
	} {
		f := folder{path: t.TempDir()}
		_, err := tr.run(f.path, func(n int) bool { return n < 3 })
		must(t, err)
		must(t, os.Remove(filepath.Join(f.path, "photo-3.png")))
		undo(f)
		tr.images.Store(0)
		got, err := tr.run(f.path, nil)
		must(t, err)
		diff := cmp.Diff(want, got, cmpopts.IgnoreUnexported(Record{})) + cmp.Diff(contents(t, whole), contents(t, f.path))
		if diff != "" || tr.images.Load() != 2 {
			t.Errorf("killed %s, it attacked %d images again (-want +got):\n%s", name, tr.images.Load(), diff)
		}
	}
}

func TestOnlyTheSameRunGoesOn(t *testing.T) {
	tr, out := newTrial(t), t.TempDir()
	_, err := tr.run(out, nil)
	must(t, err)
	before := contents(t, out)
	refused := func(o Options, want string) {
		t.Helper()
		if _, err := Open(out, o); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	for _, change := range []func(*Options){
		func(o *Options) { o.Attack = attack.NewFGSM(0.1) },
		func(o *Options) { o.At = attack.AtInput },
		func(o *Options) { o.Seed = nil },
	} {
		o := tr.options
		change(&o)
		refused(o, "other settings")
	}
	first, err := Open(out, tr.options)
	must(t, err)
	refused(tr.options, "another run")
	must(t, first.Close())
	if diff := cmp.Diff(before, contents(t, out)); diff != "" {
		t.Errorf("a refused run changed the folder:\n%s", diff)
	}
	must(t, os.WriteFile(filepath.Join(out, "mine.jpg"), nil, 0o600))
	refused(tr.options, `holds "mine.jpg"`)

	out = t.TempDir()
	tr.options.Attack = attack.PGD{Eps: 0.1, Step: 0.1, Steps: 1, Loss: nn.CrossEntropyLoss}
	_, err = tr.run(out, nil)
	must(t, err)
	refused(tr.options, "other settings") // it has no name
}

func TestAFailedWriteEndsTheRun(t *testing.T) {
	tr, f := newTrial(t), folder{path: t.TempDir()}
	records, err := tr.run(f.path, func(int) bool { return os.RemoveAll(f.labelsPath()) == nil })
	if !errors.Is(err, ErrOutput) || len(records) != 2 {
		t.Errorf("after %d records, got %v", len(records), err)
	}
	_, err = tr.run(f.path, nil)
	must(t, err)
	if table := contents(t, f.path)[labelsName]; strings.Count(table, "\n") != 5 {
		t.Errorf("the table is then %q", table)
	}
}
