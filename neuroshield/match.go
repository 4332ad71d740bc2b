package neuroshield

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/vitshield/vitshield/dataset"
)

// A couple is a clean image and, if the user has it, its attacked version.
type couple struct{ clean, attacked dataset.Sample }

// matchByName pairs images by name, or by folder and name where a name repeats. With no attacked images, it leaves
// that side empty.
func matchByName(clean, attacked []dataset.Sample) ([]couple, error) {
	stem := func(s dataset.Sample) string { return strings.ToLower(s.Stem()) }
	folder := func(s dataset.Sample) string { return strings.ToLower(filepath.Base(filepath.Dir(s.Path))) }
	byStem := map[string][]dataset.Sample{}
	for _, s := range attacked {
		byStem[stem(s)] = append(byStem[stem(s)], s)
	}
	couples := make([]couple, len(clean))
	namesakes := map[string]int{}
	for i, s := range clean {
		couples[i].clean = s
		namesakes[stem(s)]++
	}
	if attacked == nil {
		return couples, nil
	}
	taken := map[string]bool{}
	for i, s := range clean {
		found := byStem[stem(s)]
		if len(found) == 0 {
			return nil, fmt.Errorf("%s has no attacked image of the same name", s.Path)
		}
		if len(found) > 1 || namesakes[stem(s)] > 1 {
			found = slices.DeleteFunc(slices.Clone(found), func(a dataset.Sample) bool { return folder(a) != folder(s) })
		}
		if len(found) != 1 || taken[found[0].Path] {
			return nil, fmt.Errorf("%s: several images have this name, so its pair is in doubt: "+
				"rename them, or use the same class folders on both sides", s.Path)
		}
		couples[i].attacked = found[0]
		taken[found[0].Path] = true
	}
	return couples, nil
}
