package detect

import (
	"fmt"
	"math"

	"github.com/vitshield/vitshield/nn"
)

// Warp is a Restorer that moves an image off the patch grid: a random crop and turn, resampled to the same size.
// A perturbation is tuned to the grid; content isn't.
type Warp struct {
	// MinSide and MaxSide bound the share of each side that the crop keeps.
	MinSide float64 `json:"min_side"`
	MaxSide float64 `json:"max_side"`
	// Degrees is the largest turn, either way.
	Degrees float64 `json:"degrees"`
}

// DefaultWarp keeps 85 to 95% of each side and turns by up to 6°.
func DefaultWarp() Warp { return Warp{MinSide: 0.85, MaxSide: 0.95, Degrees: 6} }

func (w Warp) String() string {
	return fmt.Sprintf("warp(side %g to %g, %g degrees)", w.MinSide, w.MaxSide, w.Degrees)
}

func (w Warp) validate() error {
	if !(0 < w.MinSide && w.MinSide <= w.MaxSide && w.MaxSide <= 1 && 0 <= w.Degrees && w.Degrees <= 180) {
		return fmt.Errorf("%v: sides must be shares in (0, 1], the smaller first, and the turn 0 to 180 degrees", w)
	}
	return nil
}

// Restore implements Restorer.
func (w Warp) Restore(t *nn.Tape, x nn.Tensor) nn.Tensor {
	between := func(lo, hi float64) float64 { return lo + (hi-lo)*t.Rand().Float64() }
	width, height := between(w.MinSide, w.MaxSide), between(w.MinSide, w.MaxSide)
	left, top := between(width-1, 1-width), between(height-1, 1-height)
	sin, cos := math.Sincos(between(-w.Degrees, w.Degrees) * math.Pi / 180)
	return t.Clamp(t.Warp(x, nn.Affine{width * cos, -height * sin, left, width * sin, height * cos, top}), 0, 1)
}

// Final stands for the features after the final norm, where a detector takes a layer.
const Final = -1

// CLSAngle is a Detector that scores log(1 − cosine) between the class tokens of the image and of its second views.
type CLSAngle struct {
	View  Restorer
	Layer int // a block, from 0, or Final
}

// Name implements Detector.
func (d CLSAngle) Name() string {
	if d.Layer == Final {
		return "angle_final"
	}
	return fmt.Sprintf("angle_%d", d.Layer)
}

func (d CLSAngle) String() string { return describeView(d.View) }

// Score implements Detector.
func (d CLSAngle) Score(e *Evidence) nn.Tensor {
	t := e.Tape
	read := func(r Restorer) nn.Tensor {
		if d.Layer == Final {
			return e.View(r, 0).Features()
		}
		return e.View(r, d.Layer+1).CLS(d.Layer)
	}
	original := read(nil)
	// A flat image is its own view, and the floor keeps its score finite.
	const floor = 1e-6
	return t.Mean(t.Log(t.Clamp(t.Shift(t.Scale(t.Cosine(read(d.View), original), -1), 1), floor, 2)), 0)
}

// Regrid is the settings of a guard that compares an image with one Warp of it, at the model's end and at an inner layer.
// The two scores are standardised and added.
type Regrid struct {
	Warp Warp `json:"warp"`
	// Depth places the inner layer, as a share of the blocks.
	Depth float64 `json:"depth"`
}

// DefaultRegrid reads the layer two thirds down.
func DefaultRegrid() Regrid { return Regrid{Warp: DefaultWarp(), Depth: 2.0 / 3} }

// Config applies the settings to a model.
func (r Regrid) Config(m nn.Model) (Config, error) {
	if err := r.Warp.validate(); err != nil {
		return Config{}, err
	}
	if !(r.Depth > 0 && r.Depth <= 1) {
		return Config{}, fmt.Errorf("regrid's depth is %g; it must be a share in (0, 1]", r.Depth)
	}
	info := m.Info()
	if info.Sites&nn.Pooled == 0 {
		return Config{}, fmt.Errorf("regrid reads the site %v, which the model doesn't tap", nn.Pooled)
	}
	c := Config{Model: m, Detectors: []Detector{CLSAngle{r.Warp, Final}}, Rule: Sum, Recovery: r.Warp}
	// A model with no class token at that depth (CaiT, a ResNet) is read at its end alone.
	if layer := max(0, int(math.Round(r.Depth*float64(info.Layers)))-1); info.Sites&nn.Block != 0 && info.PrefixAt(layer) > 0 {
		c.Detectors = append(c.Detectors, CLSAngle{r.Warp, layer})
	}
	return c, nil
}
