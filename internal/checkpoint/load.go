package checkpoint

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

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

// Load fills declared parameters from a file, which must hold them all and nothing unexplained. It returns the ID of the weights.
//
// A file that Save wrote at int8 is loaded so under Auto. Weights that Save rounded keep the ID that they had before.
func Load(ctx context.Context, ps *nn.Params, file *weights.Checkpoint, l Layout, o nn.LoadOptions) (weightsID string, err error) {
	src, err := newSource(ps, file, l)
	if err != nil {
		return "", fmt.Errorf("%s: %w", weights.FileName, err)
	}
	metadata := file.Metadata()
	storedInt8 := metadata[precisionKey] == nn.Int8.String()
	if storedInt8 && o.Precision == nn.Auto && !o.Trainable {
		o.Precision = nn.Int8
	}
	if err := ps.Load(ctx, src, o); err != nil {
		return "", err
	}
	if storedInt8 != (ps.Precision() == nn.Int8) {
		return ps.ID(), nil // this is not the function that the original gives at this precision
	}
	return cmp.Or(metadata[originKey+ps.ID()], ps.ID()), nil
}

// A source is an nn.Source over a file.
type source struct {
	file  *weights.Checkpoint
	parts map[string]parts
}

// parts names the tensors that hold a parameter's rows, in equal shares.
type parts struct {
	names []string
	shape []int // of each
}

func partsOf(p *nn.Param, names []string) parts {
	shape := p.Shape()
	shape[0] /= len(names)
	return parts{names, shape}
}

func (p parts) size() int {
	size := 1
	for _, n := range p.shape {
		size *= n
	}
	return size
}

func newSource(ps *nn.Params, file *weights.Checkpoint, l Layout) (*source, error) {
	src, namer := &source{file, map[string]parts{}}, l.namer()
	unexplained := map[string]bool{}
	for _, name := range slices.DeleteFunc(slices.Clone(file.Names()), l.unused) {
		unexplained[name] = true
	}
	var missing []string
	for _, p := range ps.All() {
		src.parts[p.Name()] = partsOf(p, namer(p.Name()))
		for _, name := range src.parts[p.Name()].names {
			if !unexplained[name] {
				missing = append(missing, name)
			}
			delete(unexplained, name)
		}
	}
	if len(missing) > 0 {
		return nil, fmt.Errorf("tensors that %s calls for are missing: %s", ConfigFile, firstFew(missing))
	}
	if len(unexplained) > 0 {
		return nil, fmt.Errorf("tensors that %s doesn't explain: %s", ConfigFile, firstFew(slices.Sorted(maps.Keys(unexplained))))
	}
	return src, nil
}

func firstFew(names []string) string {
	const few = 3
	if len(names) <= few {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:few], ", "), len(names)-few)
}

func (s *source) Check(name string, _ []int) error {
	p := s.parts[name]
	for _, stored := range p.names {
		if shape, _ := s.file.Shape(stored); !slices.Equal(shape, p.shape) {
			return fmt.Errorf("%s: tensor %s has the shape %v, but %s calls for %v", weights.FileName, stored, shape, ConfigFile, p.shape)
		}
	}
	return nil
}

func (s *source) Read(name string, offset int, dst []float32) error {
	p := s.parts[name]
	for size := p.size(); len(dst) > 0; {
		n := min(len(dst), size-offset%size)
		if err := s.file.Read(p.names[offset/size], offset%size, dst[:n]); err != nil {
			return err
		}
		offset, dst = offset+n, dst[n:]
	}
	return nil
}
