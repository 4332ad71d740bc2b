package main

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vitshield/vitshield/dataset"
)

// A twin is a clean image and, if the user has it, its attacked version.
type twin struct{ clean, adversarial dataset.Sample }

// matchTwins pairs images by name, or by folder and name where a name repeats.
func matchTwins(twins []twin, adversarial []dataset.Sample) error {
	stem := func(s dataset.Sample) string { return strings.ToLower(imageStem(s.Name)) }
	byStem, cleanByStem := map[string][]dataset.Sample{}, map[string]int{}
	for _, s := range adversarial {
		byStem[stem(s)] = append(byStem[stem(s)], s)
	}
	for _, t := range twins {
		cleanByStem[stem(t.clean)]++
	}
	folder := func(s dataset.Sample) string { return strings.ToLower(filepath.Base(filepath.Dir(s.Path))) }
	taken := map[string]bool{}
	for i, t := range twins {
		found := byStem[stem(t.clean)]
		if len(found) == 0 {
			return fmt.Errorf("%s has no attacked image of the same name under --adversarial", t.clean.Path)
		}
		if len(found) > 1 || cleanByStem[stem(t.clean)] > 1 {
			found = slices.DeleteFunc(slices.Clone(found), func(s dataset.Sample) bool { return folder(s) != folder(t.clean) })
		}
		if len(found) != 1 || taken[found[0].Path] {
			return fmt.Errorf("%s: several images have this name, so its pair is in doubt: rename them, or use the same class folders on both sides", t.clean.Path)
		}
		twins[i].adversarial, taken[found[0].Path] = found[0], true
	}
	return nil
}
