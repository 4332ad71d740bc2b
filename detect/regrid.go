package detect

import (
	"fmt"
	"math"

	"github.com/vitshield/vitshield/nn"
)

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
	return angle(t, read(d.View), original)
}

// Regrid is the settings of a guard that compares an image with one Warp of it, at the model's end and at an inner layer.
// The two scores are standardised and added. It learns nothing, so it needs few images and no gradients.
type Regrid struct {
	Warp Warp `json:"warp"`
	// Depth places the inner layer, as a share of the blocks.
	Depth float64 `json:"depth"`
	// Dissent, if set, adds that detector over these views. An image is then flagged if any one score is unusual.
	Dissent *Rough `json:"dissent,omitempty"`
}

// DefaultRegrid reads the layer two thirds down.
func DefaultRegrid() Regrid { return Regrid{Warp: DefaultWarp(), Depth: 2.0 / 3} }

// Kind implements Method.
func (Regrid) Kind() string { return "regrid" }

// Build implements Method.
func (r Regrid) Build(m Models) (Config, error) { return r.Config(m.Classifier) }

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
	c := Config{Model: m, Detectors: []Detector{CLSAngle{r.Warp, Final}}, Rule: Sum, Views: []Restorer{r.Warp}, Recovery: Relabel{View: r.Warp}}
	// A model with no class token at that depth (CaiT, a ResNet) is read at its end alone.
	if layer := max(0, int(math.Round(r.Depth*float64(info.Layers)))-1); hasCLS(info, layer) {
		c.Detectors = append(c.Detectors, CLSAngle{r.Warp, layer})
	}
	return withDissent(c, r.Dissent)
}
