package attack

import (
	"errors"
	"image"
	"math"

	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/pixels"
)

// Guided is projected ascent for attacks that work out their own direction, such as those on a detector. Under [Run], it shows
// its guide the very pixels that the saved image will give. It returns the iterate of lowest cost.
type Guided struct {
	// Eps is the budget. Step, the length of a run's first step, shrinks along a cosine to a tenth of that.
	Eps, Step float32
	Steps     int
	Norm      Norm
	// Momentum is the share of the earlier directions that each step keeps.
	Momentum float32
	// Runs is the number of runs that start from the image. Restarts more follow, from random points within the budget.
	Runs, Restarts int
	// Guide is called once for each image, and its result on each iterate.
	Guide func(t *nn.Tape, label int) func(Iterate) (Advice, error)
}

// An Iterate is the image at one step of a [Guided] attack.
type Iterate struct {
	Run, Step int
	// Canvas holds the pixels that the attack changes, and is watched. Input is what the model sees of them.
	Canvas, Input nn.Tensor

	job job
}

// Image returns the whole image as it would be saved. It lasts until the guide returns.
func (it Iterate) Image() image.Image {
	file := image.NewRGBA(image.Rect(0, 0, it.Canvas.Dim(2), it.Canvas.Dim(1)))
	roundInto(file, it.Canvas.Data)
	return it.job.framed(file)
}

// Part returns the model's input for a part of Image, which the caller has cut out itself, and which is squashed to the
// model's size. Its gradient goes to the canvas under the rectangle r.
func (it Iterate) Part(part image.Image, r image.Rectangle) nn.Tensor {
	t, squash := it.job.t, squashed(it.job.info.Preprocess)
	exact := t.Input(part, squash)
	r = r.Sub(it.job.crop.Min)
	own := r.Intersect(image.Rect(0, 0, it.Canvas.Dim(2), it.Canvas.Dim(1)))
	if own.Empty() {
		return exact
	}
	x := t.Slice(t.Slice(it.Canvas, 1, own.Min.Y, own.Max.Y), 2, own.Min.X, own.Max.X)
	if own != r { // under AtInput, the part reaches beyond the canvas
		x = t.Resample(x, 2, padded(pixels.Nearest.Taps(own.Dx(), own.Dx()), own.Min.X-r.Min.X, r.Max.X-own.Max.X))
		x = t.Resample(x, 1, padded(pixels.Nearest.Taps(own.Dy(), own.Dy()), own.Min.Y-r.Min.Y, r.Max.Y-own.Max.Y))
	}
	return straightThrough(t, exact, t.Preprocess(x, squash))
}

// Advice is what a guide makes of an iterate.
type Advice struct {
	// Direction is the way to go, with the canvas's shape. The zero Tensor ends the attack.
	Direction nn.Tensor
	// Cost ranks the iterates. Of equal costs, the later wins.
	Cost float64
}

// Goal returns the budget.
func (g Guided) Goal() Goal { return Goal{Eps: g.Eps, Norm: g.Norm} }

// Perturb implements [Attack].
func (g Guided) Perturb(t *nn.Tape, dst nn.Tensor, m nn.Model, x nn.Tensor, y []int) error {
	steps := PGD{Eps: g.Eps, Step: g.Step, Steps: g.Steps, Norm: g.Norm, Momentum: g.Momentum}
	if err := steps.check(m.Info()); err != nil {
		return err
	}
	if g.Guide == nil || g.Runs < 1 || g.Restarts < 0 {
		return errors.New("the attack needs a guide, one run or more, and zero restarts or more")
	}
	return eachImage(t, dst, m, x, y, g.follow)
}

func (g Guided) follow(j job) error {
	t, advise := j.t, g.Guide(j.t, j.label)
	x, velocity, ball := t.Clone(j.adv), t.Zeros(len(j.adv.Data)), j.ball(j.clean.Data, g.Norm, g.Eps)
	lowest := math.Inf(1)
	j.steps = 0
	for run := range g.Runs + g.Restarts {
		clear(velocity.Data)
		copy(x.Data, j.clean.Data)
		if run >= g.Runs {
			ball.sample(x.Data, t.Rand())
		}
		for step := 0; step <= g.Steps; step++ {
			mark, watched := t.Mark(), t.Watch(x)
			advice, err := advise(Iterate{run, step, watched, j.exactInput(t, watched), j})
			if err != nil {
				return err
			}
			if advice.Cost <= lowest {
				lowest = advice.Cost
				copy(j.adv.Data, x.Data)
			}
			if advice.Direction.Data == nil {
				return nil
			}
			if step < g.Steps {
				ball.advance(x.Data, accumulate(velocity.Data, advice.Direction.Data, g.Momentum), g.Step*fading(step, g.Steps))
				j.steps++
			}
			t.Rewind(mark)
		}
	}
	return nil
}
