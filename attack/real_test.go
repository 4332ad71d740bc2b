package attack

import (
	"path/filepath"
	"testing"

	"github.com/vitshield/vitshield/internal/testmodel"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/pixels"
	"github.com/vitshield/vitshield/vit"
)

// The attacks that stop at the boundary are those that rounding and a real resize would undo.
func TestRealPhotographStaysAdversarial(t *testing.T) {
	path := filepath.Join(testmodel.Data(t), "cc0", "max-cat.jpg")
	m := testmodel.Load(t, vit.Load, testmodel.Real(t, "timm/vit_tiny_patch16_224.augreg_in21k_ft_in1k"), nn.Auto)
	img, err := pixels.Open(path)
	must(t, err)
	for _, name := range []string{"deepfool", "cw", "patch-fool:stop-early"} {
		r, err := Run(seeded(t), named(t, m, name), m, img, -1, AtFile)
		must(t, err)
		if after, err := nn.Classify(seeded(t), m, r.Image); err != nil || !r.Fooled() || after.Label != r.AdversarialLabel {
			t.Errorf("%s: fooled = %v, label %d, read back as %d, error %v", name, r.Fooled(), r.AdversarialLabel, after.Label, err)
		}
	}
}
