package detect

import (
	"errors"
	"fmt"

	"github.com/vitshield/vitshield/attack"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/pixels"
)

// Rough is a Restorer whose views keep an image's subject and little else: each is warped, mirrored, blurred and buried in noise.
// They cost some accuracy, and survive perturbations that are built to outlast a Warp.
type Rough struct {
	Views int  `json:"views"`
	Warp  Warp `json:"warp"`
	// Detail is the least share of each side's pixels that a view keeps; each draws its own, up to all of them.
	Detail float64 `json:"detail"`
	// Noise is the deviation of Gaussian noise, in [0,1] pixel units.
	Noise float64 `json:"noise"`
}

// DefaultRough returns eight views, which with the image and its warp make ten passes.
func DefaultRough() Rough {
	return Rough{Views: 8, Warp: Warp{MinSide: 0.75, MaxSide: 0.95, Degrees: 12}, Detail: 0.5, Noise: 0.12}
}

func (r Rough) String() string {
	return fmt.Sprintf("%d rough views(%v, detail %g, noise %g)", r.Views, r.Warp, r.Detail, r.Noise)
}

const (
	maxRoughViews = 64
	// roughOvershoot is the Relabel.Overshoot that suits these views.
	roughOvershoot = 0.5
)

func (r Rough) validate() error {
	if !(r.Views >= 1 && r.Views <= maxRoughViews && r.Detail > 0 && r.Detail <= 1 && r.Noise >= 0 && r.Noise <= 1) {
		return fmt.Errorf("%v: there must be 1 to %d views, with detail in (0, 1] and noise in [0, 1]", r, maxRoughViews)
	}
	return r.Warp.validate()
}

// Restore implements Restorer.
func (r Rough) Restore(t *nn.Tape, x nn.Tensor) nn.Tensor {
	views := make([]nn.Tensor, r.Views)
	for i := range views {
		views[i] = r.view(t, x, r.Detail, 1)
	}
	return t.Concat(0, views...)
}

// view makes one view, whose detail is drawn from a range. It holds few copies of the image at a time.
func (r Rough) view(t *nn.Tape, x nn.Tensor, leastDetail, mostDetail float64) nn.Tensor {
	mark, a := t.Mark(), r.Warp.draw(t)
	if t.Rand().IntN(2) == 0 {
		a[0], a[3] = -a[0], -a[3]
	}
	width, height := x.Dim(2), x.Dim(1)
	detail := between(t.Rand(), leastDetail, mostDetail)
	smallWidth, smallHeight := max(1, int(detail*float64(width))), max(1, int(detail*float64(height)))
	x = t.Warp(x, a)
	for _, size := range [][2]int{{smallWidth, smallHeight}, {width, height}} {
		x = t.Release(mark, t.Preprocess(x, pixels.Preprocess{Width: size[0], Height: size[1], Filter: pixels.Bilinear}))
	}
	noise := t.Empty(x.Shape()...)
	for j := range noise.Data {
		noise.Data[j] = float32(r.Noise * t.Rand().NormFloat64())
	}
	x = t.Release(mark, t.Add(x, noise))
	return t.Release(mark, t.Clamp(x, 0, 1))
}

// Dissent is a Detector that scores how far the views' mean logits put another class ahead of the image's own label. It reads
// nothing else, so an attacker can hide from it only by fooling the views too.
type Dissent struct{ View Restorer }

// Name implements Detector.
func (Dissent) Name() string { return "dissent" }

func (d Dissent) String() string { return describeView(d.View) }

// Score implements Detector.
func (d Dissent) Score(e *Evidence) nn.Tensor {
	t, own, views := e.Tape, e.View(nil, 0).Logits, e.View(d.View, 0).Logits
	if t.Err() != nil {
		return t.Zeros(1)
	}
	return t.Scale(attack.Lead(t, t.Mean(views, 0).Reshape(1, own.Dim(1)), nn.Argmax(own.Data)), -1)
}

// withDissent adds the detector over some views, unless they are nil. Under Sum an attacker could pay for one score with another.
func withDissent(c Config, views *Rough) (Config, error) {
	if views == nil {
		return c, nil
	}
	if len(c.Model.Info().Classes) == 1 {
		return c, errors.New("dissent needs a model of two classes or more")
	}
	c.Detectors = append(c.Detectors, Dissent{*views})
	c.Views = append(c.Views, *views)
	c.Rule = Any
	c.Recovery = Relabel{*views, roughOvershoot}
	return c, views.validate()
}
