package checkpoint

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"

	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/weights"
)

// maxWeights bounds a model's values: 4 GiB in float32, which holds ViT-H.
const maxWeights = 1 << 30

// CheckSize refuses declared parameters that are too many to load.
func CheckSize(ps *nn.Params) error {
	total := 0.0
	for _, p := range ps.All() {
		count := 1.0
		for _, n := range p.Shape() {
			count *= float64(n)
		}
		total += count
	}
	if total > maxWeights {
		return fmt.Errorf("the model has %.0f weights, more than the limit of %d", total, maxWeights)
	}
	return nil
}

// ModelID returns a model's nn.Info.ID, from the ID of its weights and the settings that change its function, spelled out.
// Calibrations are bound to it, so neither this nor a caller's spelling may change; a new setting is spelled only where it is used.
func ModelID(weightsID, settings string) string {
	return fmt.Sprintf("%.8x", sha256.Sum256([]byte(weightsID+" "+settings)))
}

// Load fills declared parameters from a folder's weights, which must hold them all and nothing unexplained, and merges
// any adapter into them. It returns the ID of the weights.
//
// A file that Save wrote at int8 is loaded so under Auto. Weights that Save rounded keep the ID that they had before.
func Load(ctx context.Context, ps *nn.Params, fsys fs.FS, l Layout, o nn.LoadOptions) (weightsID string, err error) {
	return LoadBy(ps, fsys, l, o, func(src nn.Source, o nn.LoadOptions) error { return ps.Load(ctx, src, o) })
}

// LoadBy is Load for a model that computes with other parameters than it stores. fill must load ps from src, and build
// the model as o says.
func LoadBy(ps *nn.Params, fsys fs.FS, l Layout, o nn.LoadOptions, fill func(src nn.Source, o nn.LoadOptions) error) (string, error) {
	adapter, err := openAdapter(fsys)
	if err != nil {
		return "", err
	}
	defer adapter.close()
	file, err := OpenWeights(fsys)
	if err != nil {
		return "", err
	}
	defer file.Close()
	src, err := newSource(ps, file, adapter, l)
	if err != nil {
		return "", err
	}
	metadata := file.Metadata()
	storedInt8 := metadata[precisionKey] == nn.Int8.String()
	if storedInt8 && o.Precision == nn.Auto && !o.Trainable {
		o.Precision = nn.Int8
	}
	if err := fill(src, o); err != nil {
		return "", err
	}
	if storedInt8 != (o.Precision == nn.Int8) {
		return ps.ID(), nil // this is not the function that the original gives at this precision
	}
	return cmp.Or(metadata[originKey+ps.ID()], ps.ID()), nil
}

// OpenWeights opens the weights that a folder's config.json names, or else the usual ones.
func OpenWeights(fsys fs.FS) (*weights.Checkpoint, error) {
	name, err := ReadConfig(fsys, weights.NamedBy)
	if err != nil {
		return nil, err
	}
	return weights.OpenNamed(fsys, name)
}
