package checkpoint

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"strings"

	"github.com/vitshield/vitshield/internal/kernel"
	"github.com/vitshield/vitshield/weights"
)

// An adapter is a LoRA that peft saved: low-rank changes to some weights, and whole replacements for others, such as
// the head. The zero value changes nothing.
type adapter struct {
	adapterConfig
	file *weights.Checkpoint
	left claims
}

func openAdapter(fsys fs.FS) (*adapter, error) {
	c, err := readJSON(fsys, weights.AdapterConfigName, parseAdapterConfig)
	if errors.Is(err, fs.ErrNotExist) {
		return &adapter{}, checkNoAdapter(fsys)
	}
	if err != nil {
		return nil, err
	}
	file, err := weights.OpenNamed(fsys, weights.AdapterName)
	if err != nil {
		return nil, err
	}
	a := &adapter{c, file, claims{}}
	unwrap := strings.NewReplacer("base_model.model.", "", ".base_layer.", ".", "_vector.weight", "_vector")
	for _, name := range file.Names() {
		a.left[unwrap.Replace(name)] = name
	}
	return a, nil
}

func checkNoAdapter(fsys fs.FS) error {
	if _, err := fs.Stat(fsys, weights.AdapterName); err == nil {
		return fmt.Errorf("%s can't be merged without its %s: add the one or remove the other", weights.AdapterName, weights.AdapterConfigName)
	}
	return nil
}

func (a *adapter) close() {
	if a.file != nil {
		_ = a.file.Close() // it was only read
	}
}

// outputs returns the number of logits of the head that the adapter brings, or 0.
func (a *adapter) outputs() int {
	for _, name := range []string{"classifier.weight", "classifier.1.weight"} {
		if a.left[name] == "" {
			continue
		}
		if shape, _ := a.file.Shape(a.left[name]); len(shape) == 2 {
			return shape[0]
		}
	}
	return 0
}

// replace points a share at the parts that the adapter holds whole.
func (a *adapter) replace(s share, spellings []parts) {
	for _, spelling := range spellings {
		if len(spelling.names) == len(s.names) {
			a.left.fill(s, a.file, spelling)
		}
	}
}

// A change adds scale·B·A to some rows of a parameter. With magnitudes (DoRA), each row then gets that length.
type change struct {
	file             *weights.Checkpoint
	a, b, magnitudes string
	first            int // row
	rows, cols, rank int
	scale            float32
}

// changes claims the low-rank changes to a parameter, under any of its spellings.
func (a *adapter) changes(spellings []parts) (changes []change, err error) {
	for _, spelling := range spellings {
		for i, name := range spelling.names {
			module, isWeight := strings.CutSuffix(name, ".weight")
			if !isWeight || a.left[module+".lora_A.weight"] == "" {
				continue
			}
			c, err := a.change(module, spelling)
			if err != nil {
				return nil, fmt.Errorf("%s: %s: %w", weights.AdapterName, module, err)
			}
			c.first = i * c.rows
			changes = append(changes, c)
		}
	}
	return changes, nil
}

func (a *adapter) change(module string, of parts) (c change, err error) {
	c = change{file: a.file, rows: of.shape[0], cols: of.size() / of.shape[0]}
	c.a = a.left.takeOne(module + ".lora_A.weight")
	c.b = a.left.takeOne(module + ".lora_B.weight")
	c.rank, c.scale, err = a.rankAndScale(module)
	if err != nil {
		return c, err
	}
	if !a.holds(c.a, c.rank, c.cols) || !a.holds(c.b, c.rows, c.rank) {
		return c, fmt.Errorf("lora_A and lora_B don't fit r = %d and a weight of shape %v: is this the adapter's base model?", c.rank, of.shape)
	}
	if a.DoRA {
		c.magnitudes = a.left.takeOne(module + ".lora_magnitude_vector")
		if !a.holds(c.magnitudes, c.rows, 1) && !a.holds(c.magnitudes, 1, c.rows) {
			return c, errors.New("use_dora calls for a lora_magnitude_vector with a value for each row")
		}
	}
	return c, nil
}

// holds reports whether a tensor has so many rows, with so many values in each.
func (a *adapter) holds(name string, rows, cols int) bool {
	shape, _ := a.file.Shape(name)
	return len(shape) > 0 && shape[0] == rows && parts{shape: shape[1:]}.size() == cols
}

// apply changes the whole rows that dst holds of the parameter, from an offset on.
func (c change) apply(offset int, dst []float32) error {
	start := offset/c.cols - c.first
	lo, hi := max(start, 0), min(start+len(dst)/c.cols, c.rows)
	if lo >= hi {
		return nil
	}
	a, b := make([]float32, c.rank*c.cols), make([]float32, (hi-lo)*c.rank)
	magnitudes, term := make([]float32, hi-lo), make([]float32, c.cols)
	err := errors.Join(c.file.Read(c.a, 0, a), c.file.Read(c.b, lo*c.rank, b))
	if c.magnitudes != "" {
		err = errors.Join(err, c.file.Read(c.magnitudes, lo, magnitudes))
	}
	for i := range hi - lo {
		row := dst[(lo-start+i)*c.cols:][:c.cols]
		for k, factor := range b[i*c.rank:][:c.rank] {
			// A fused multiply-add would make the weights, and so the model's ID, depend on the CPU.
			kernel.Scale(term, a[k*c.cols:][:c.cols], c.scale*factor)
			kernel.Add(row, row, term)
		}
		if c.magnitudes != "" {
			setLength(row, magnitudes[i])
		}
	}
	return err
}

func setLength(row []float32, length float32) {
	squares := 0.0
	for _, w := range row {
		squares += float64(w) * float64(w) // the product is exact, so every CPU gets the same sum
	}
	kernel.Scale(row, row, length/float32(math.Sqrt(squares)))
}
