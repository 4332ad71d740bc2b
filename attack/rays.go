package attack

import (
	"errors"
	"image"
	"math"

	"github.com/vitshield/vitshield/internal/setting"
	"github.com/vitshield/vitshield/nn"
)

// RayS (Chen and Gu, 2020) needs neither gradients nor scores: it only asks whether an image gets a wrong label. It
// flips ever smaller blocks of a pattern of signs, and keeps each flip that lets a weaker multiple of the pattern
// succeed. It stops once that multiple is within the budget.
type RayS struct {
	Eps     float32 `key:"eps"`
	Queries int     `key:"steps" min:"1"`
	// Oracle, if set, answers in the model's place, as a whole service would. It must not keep the image.
	Oracle func(t *nn.Tape, img image.Image, label int) (success bool, err error)
}

// NewRayS returns up to 2,000 queries.
func NewRayS(eps float32) RayS { return RayS{Eps: eps, Queries: 2000} }

// Goal returns the budget.
func (r RayS) Goal() Goal { return Goal{Eps: r.Eps} }

// Identity names the attack and all its settings. With an Oracle, it has no name.
func (r RayS) Identity() string { return setting.Identity("rays", r) }

// Perturb implements [Attack].
func (r RayS) Perturb(t *nn.Tape, dst nn.Tensor, m nn.Model, x nn.Tensor, y []int) error {
	if err := errors.Join(LInf.check(r.Eps), positive("the number of queries", r.Queries)); err != nil {
		return err
	}
	return eachImage(t, dst, m, x, y, r.search)
}

// A ray is the images that lie along a pattern of signs from the clean one. Its radii are in 8-bit levels.
type ray struct {
	RayS
	job
	signs []float32
	// dither makes a radius between two levels move that share of the values by the higher one, so that rounding
	// doesn't hide small gains.
	dither []float32
}

// rayTolerance is the paper's 0.001, in levels.
const rayTolerance = 0.25

func (r RayS) search(j job) error {
	n := len(j.clean.Data)
	s := ray{r, j, j.t.Empty(n).Data, j.t.Empty(n).Data}
	for i := range n {
		s.signs[i], s.dither[i] = 1, 0.999*j.t.Rand().Float32()
	}
	budget, best := 255*j.ball(nil, LInf, r.Eps).eps, float32(math.Inf(1))
	j.steps = 0
	for blocks, block := 1, 0; best > budget && s.canAsk(); block++ {
		if block == blocks {
			block, blocks = 0, min(2*blocks, n)
		}
		s.flip(block, blocks)
		radius, gained := s.improve(best, budget)
		if gained {
			best = radius
		} else {
			s.flip(block, blocks)
		}
	}
	s.moveTo(min(best, budget))
	return nil
}

// flip negates one of some equal blocks, which run through each channel in turn.
func (s ray) flip(block, blocks int) {
	n := int64(len(s.signs))
	for i := n * int64(block) / int64(blocks); i < n*int64(block+1)/int64(blocks); i++ {
		s.signs[i%(n/3)*3+i/(n/3)] *= -1
	}
}

// improve returns a radius at which the present signs succeed, if it finds one below the best so far.
func (s ray) improve(best, budget float32) (radius float32, gained bool) {
	radius = max(budget, best-rayTolerance)
	if math.IsInf(float64(best), 1) {
		// The paper starts from the strongest change, which a guard would flag whatever its signs.
		radius = budget * float32(math.Pow(255/float64(budget), s.t.Rand().Float64()))
	}
	if !s.succeeds(radius) {
		return 0, false
	}
	// Most gains are small, so the search widens downwards before it halves.
	gap, failed := float32(rayTolerance), false
	for radius > budget && gap >= rayTolerance && s.canAsk() {
		lower := max(budget, radius-gap)
		if s.succeeds(lower) {
			radius = lower
		} else {
			failed = true
		}
		if failed {
			gap /= 2
		} else {
			gap *= 2
		}
	}
	return radius, true
}

func (s ray) canAsk() bool { return s.steps < s.Queries && s.t.Err() == nil }

func (s ray) moveTo(radius float32) {
	for i, c := range s.clean.Data {
		change := radius
		if s.file != nil {
			change = float32(int(radius + s.dither[i]))
		}
		s.adv.Data[i] = clamp(c+s.signs[i]*change/255, 0, 1)
	}
}

// succeeds spends one query.
func (s ray) succeeds(radius float32) bool {
	t := s.t
	defer t.Rewind(t.Mark())
	s.moveTo(radius)
	s.steps++
	if s.Oracle == nil {
		p, err := s.predict(t, s.exactLogits(t, s.adv, nil))
		t.Fail(err)
		return p.Label != s.label
	}
	file := image.NewRGBA(image.Rect(0, 0, s.adv.Dim(2), s.adv.Dim(1)))
	roundInto(file, s.adv.Data)
	success, err := s.Oracle(t, s.framed(file), s.label)
	t.Fail(err)
	return success
}
