package neuroshield

import (
	"bytes"
	"fmt"
	"image"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/vitshield/vitshield/attack"
	"github.com/vitshield/vitshield/dataset"
	"github.com/vitshield/vitshield/internal/testmodel"
	"github.com/vitshield/vitshield/internal/work"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/pixels"
)

func savedSamples(t *testing.T, images []image.Image) []dataset.Sample {
	dir := t.TempDir()
	for i, img := range images {
		var file bytes.Buffer
		noError(t, pixels.EncodePNG(&file, img))
		noError(t, os.WriteFile(filepath.Join(dir, fmt.Sprint(i, ".png")), file.Bytes(), 0o600))
	}
	samples, _, err := dataset.List([]string{dir}, dataset.Options{})
	noError(t, err)
	return samples
}

func TestSplitTakesEachPictureOnceAndNamesEveryBadFile(t *testing.T) {
	samples := savedSamples(t, slices.Repeat(testmodel.Images(6, 1), 5))
	s := Source{Attack: attack.NewPGD(1.0 / 255), Pairs: 4, HoldOut: 4}
	fitting, heldOut, err := s.Split(t.Context(), testmodel.NewViT(), samples)
	noError(t, err)
	pictures := map[string]bool{}
	for _, set := range []Set{fitting, heldOut} {
		for pair, err := range set.All {
			noError(t, err)
			pictures[work.Digest(pair.Clean)] = true
		}
	}
	wantClose(t, "pairs and pictures", []int{3, 3, 6}, []int{fitting.Len, heldOut.Len, len(pictures)}, 0)

	for _, bad := range samples[:2] {
		noError(t, os.WriteFile(bad.Path, []byte("cut"), 0o600))
	}
	_, _, err = s.Split(t.Context(), testmodel.NewViT(), samples[:8])
	wantError(t, err, samples[0].Path)
	wantError(t, err, samples[1].Path)
}

// watched counts all its passes.
type watched struct {
	nn.Model
	passes atomic.Int64
}

func (m *watched) Forward(t *nn.Tape, x nn.Tensor, p nn.Probe) nn.Tensor {
	m.passes.Add(1)
	return m.Model.Forward(t, x, p)
}

func TestASecondRunRepeatsNoAttackOrMeasurement(t *testing.T) {
	m, samples := &watched{Model: testmodel.NewViT()}, savedSamples(t, testmodel.Images(6, 1))
	s := Source{Attack: attack.NewPGD(1.0 / 255), Pairs: 3, HoldOut: 3, Work: t.TempDir()}
	choose := func() (*Choice, int64) {
		fitting, heldOut, err := s.Split(t.Context(), m, samples)
		noError(t, err)
		c, err := Choose(t.Context(), m, fitting.All, heldOut.All, testOptions())
		noError(t, err)
		return c, m.passes.Swap(0)
	}
	first, all := choose()
	second, passes := choose()
	wantClose(t, "the results", []any{first.Shield.String(), first.Shielded}, []any{second.Shield.String(), second.Shielded}, 0)
	wantClose(t, "passes, which are the fit's own", int64(2*3), passes, 0)
	s.Attack = attack.NewPGD(2.0 / 255)
	_, passes = choose()
	wantClose(t, "passes for another attack", all, passes, 0)
}
