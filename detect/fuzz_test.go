package detect_test

import (
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path"
	"slices"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"

	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/internal/testmodel"
	"github.com/vitshield/vitshield/nn"
)

// A bundleFile is one file of a stored bundle, with the verdict that the bundle gives.
type bundleFile struct {
	bundle  fstest.MapFS
	name    string
	verdict detect.Verdict
}

func bundleFiles(tb testing.TB) (all []bundleFile) {
	for _, dir := range []string{"testdata/v1/regrid-shield-int8", "testdata/v1/vitguard-f32"} {
		folder, bundle := os.DirFS(dir), fstest.MapFS{}
		names := slices.Concat(must(fs.Glob(folder, "*.*")), must(fs.Glob(folder, "*/*")))
		verdict := must(must(detect.Open(folder)).CheckSeeded(tb.Context(), stripes(), new(nn.Seed)))
		for _, name := range names {
			bundle[name] = &fstest.MapFile{Data: must(fs.ReadFile(folder, name))}
			all = append(all, bundleFile{bundle, name, verdict})
		}
	}
	return all
}

// check holds that a bundle with this content in the file is refused, or else labels and scores as it did. An edit may change the
// rate, the clean scores and the names of the classes, which nothing vouches for, and with them the p-value.
func (f bundleFile) check(t *testing.T, content []byte) (opened bool) {
	bundle := maps.Clone(f.bundle)
	bundle[f.name] = &fstest.MapFile{Data: content}
	guard, err := detect.Open(bundle)
	if err != nil {
		return false
	}
	v, err := guard.CheckSeeded(t.Context(), stripes(), new(nn.Seed))
	if err != nil || v.Label != f.verdict.Label || !cmp.Equal(v.Scores, f.verdict.Scores) || !(v.PValue > 0 && v.PValue <= 1) {
		t.Errorf("the verdict is %+v (%v), not %+v, with this %s:\n%.3000q", v, err, f.verdict, f.name, content)
	}
	return true
}

// damaged returns the file with one value replaced, or if it isn't JSON with some bytes overwritten.
func (f bundleFile) damaged(place uint, value string) []byte {
	content := slices.Clone(f.bundle[f.name].Data)
	if path.Ext(f.name) == ".json" {
		return testmodel.Spoil(content, place, value)
	}
	copy(content[place%uint(len(content)):], value)
	return content
}

func TestDamageToABundleIsRefusedOrChangesNoScore(t *testing.T) {
	random, outcomes := rand.New(rand.NewPCG(1, 1)), map[bool]int{}
	for _, f := range bundleFiles(t) {
		for range 15 {
			outcomes[f.check(t, f.damaged(uint(random.Uint32()), testmodel.OddValues[random.IntN(len(testmodel.OddValues))]))]++
		}
	}
	if outcomes[true] < 10 || outcomes[false] < 10 {
		t.Errorf("%d bundles opened and %d were refused: the test no longer reaches both", outcomes[true], outcomes[false])
	}
}

func FuzzBundle(f *testing.F) {
	all := bundleFiles(f)
	for i := range all {
		f.Add(uint(i), uint(i), testmodel.OddValues[i%len(testmodel.OddValues)])
	}
	f.Fuzz(func(t *testing.T, which, place uint, value string) {
		file := all[which%uint(len(all))]
		file.check(t, file.damaged(place, value))
	})
}
