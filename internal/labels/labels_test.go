package labels_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/vitshield/vitshield/dataset"
	"github.com/vitshield/vitshield/internal/labels"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/vitshieldtest"
)

func TestDiagnose(t *testing.T) {
	textOrder := []int{0, 1, 4, 5, 6, 7, 8, 9, 10, 11, 2, 3} // where Python's sorted puts "0" to "11"
	for _, c := range []struct {
		name            string
		classes, images int
		pair            func(i int) labels.Pair
		want            string
	}{
		{"all right", 10, 48, func(i int) labels.Pair { return labels.Pair{i % 10, i % 10} }, ""},
		{"a weak model", 1000, 48, func(i int) labels.Pair { return labels.Pair{i, i + i%3*100} }, ""},
		{"a coin", 2, 48, func(i int) labels.Pair { return labels.Pair{i % 2, i / 2 % 2} }, ""},
		{"a few mistakes", 1000, 3, func(i int) labels.Pair { return labels.Pair{i, 500} }, ""},
		{"no labels", 10, 0, nil, ""},
		{"from 1", 1000, 4, func(i int) labels.Pair { return labels.Pair{7*i + 1, 7 * i} }, "count from 1"},
		{"a background class", 1001, 20, func(i int) labels.Pair { return labels.Pair{7 * i, 7*i + 1} }, "add 1"},
		{"text order", 12, 24, func(i int) labels.Pair { return labels.Pair{i % 12, textOrder[i%12]} }, "sorted as text"},
		{"swapped", 2, 20, func(i int) labels.Pair { return labels.Pair{i % 2, 1 - i%2} }, "another order"},
		{"another data set", 1000, 48, func(i int) labels.Pair { return labels.Pair{i, 999 - 3*i} }, "another model"},
	} {
		pairs := make([]labels.Pair, c.images)
		for i := range pairs {
			pairs[i] = c.pair(i)
		}
		info := nn.Info{Classes: make([]string, c.classes)}
		if slip := c.want != "" && !strings.HasPrefix(c.want, "another"); (labels.Renumbered(info, pairs) != nil) != slip {
			t.Errorf("%s: Renumbered gave %v", c.name, labels.Renumbered(info, pairs))
		}
		err := labels.Diagnose(info, pairs)
		if errors.Is(err, labels.ErrMisfit) != (c.want != "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.name, err, c.want)
		}
	}
}

func TestCheckReadsTheModel(t *testing.T) {
	model, images := vitshieldtest.Model(), vitshieldtest.Images(12, 1)
	folder := vitshieldtest.Folder(t, images)
	for shift, fits := range []bool{true, false} {
		table := "file,label\n"
		for i, img := range images {
			p, err := nn.Classify(nn.NewTape(t.Context()), model, img)
			vitshieldtest.Check(t, err)
			table += fmt.Sprintf("%03d.png,%d\n", i, (p.Label+shift)%10)
		}
		vitshieldtest.Check(t, os.WriteFile(filepath.Join(folder, "labels.csv"), []byte(table), 0o600))
		samples, _, err := dataset.List([]string{folder}, dataset.Options{Labels: true, Classes: model.Info().Classes})
		vitshieldtest.Check(t, err)
		if err := labels.Check(t.Context(), model, samples); errors.Is(err, labels.ErrMisfit) == fits {
			t.Errorf("labels shifted by %d: got %v", shift, err)
		}
	}
}
