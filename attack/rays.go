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
// succeed. It stops at the first wrong label within the budget.
type RayS struct {
	Eps     float32 `key:"eps"`
	Queries int     `key:"steps" min:"1"`
	// Oracle, if set, answers in the model's place, as a whole service would.
	Oracle func(t *nn.Tape, q Query) (Answer, error)
}

// A Query is an image for an oracle, which must not keep it.
type Query struct {
	Image image.Image
	Label int // the true one
	// InBudget means that a wrong label ends the attack. For other images the search takes Refused and Wrong alike.
	InBudget bool
}

// An Answer is what a service makes of an image.
type Answer int

// The answers.
const (
	Right   Answer = iota // it passed with the true label
	Refused               // which may hide a wrong label, so the search follows refusals too
	Wrong                 // it passed with another label
)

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
	budget float32
	won    bool
}

const (
	// rayTolerance is the paper's 0.001, in levels.
	rayTolerance = 0.25
	// shotEvery is the flips between two tries at a longer radius, once refusals begin within the budget.
	shotEvery = 8
)

func (r RayS) search(j job) error {
	n := len(j.clean.Data)
	s := &ray{RayS: r, job: j, signs: j.t.Empty(n).Data, dither: j.t.Empty(n).Data}
	for i := range n {
		s.signs[i], s.dither[i] = 1, 0.999*j.t.Rand().Float32()
	}
	s.budget = 255 * j.ball(nil, LInf, r.Eps).eps
	best := float32(math.Inf(1))
	j.steps = 0
	for blocks, block := 1, 0; s.canAsk(); block++ {
		if block == blocks {
			block, blocks = 0, min(2*blocks, n)
		}
		s.flip(block, blocks)
		radius, gained := s.improve(best)
		if gained {
			best = radius
		} else {
			s.flip(block, blocks)
		}
		// Refusals begin at the radius best. A wrong label that passes may lie anywhere from there to the budget.
		if best <= s.budget && (gained || block%shotEvery == 0) && s.canAsk() {
			s.succeeds(best + (s.budget-best)*j.t.Rand().Float32())
		}
	}
	if !s.won {
		s.moveTo(s.budget)
	}
	return nil
}

// flip negates one of some equal blocks, which run through each channel in turn.
func (s *ray) flip(block, blocks int) {
	n := int64(len(s.signs))
	for i := n * int64(block) / int64(blocks); i < n*int64(block+1)/int64(blocks); i++ {
		s.signs[i%(n/3)*3+i/(n/3)] *= -1
	}
}

// improve returns a radius at which the present signs succeed, if it finds one below the best so far.
func (s *ray) improve(best float32) (radius float32, gained bool) {
	least := s.budget
	if best <= s.budget { // but refused there, so the pattern must get stronger still
		least = rayTolerance
	}
	radius = max(least, best-rayTolerance)
	if math.IsInf(float64(best), 1) {
		// The paper starts from the strongest change, which a guard would flag whatever its signs.
		radius = least * float32(math.Pow(255/float64(least), s.t.Rand().Float64()))
	}
	if !s.succeeds(radius) {
		return 0, false
	}
	// Most gains are small, so the search widens downwards before it halves.
	gap, failed := float32(rayTolerance), false
	for radius > least && gap >= rayTolerance && s.canAsk() {
		lower := max(least, radius-gap)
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

func (s *ray) canAsk() bool { return !s.won && s.steps < s.Queries && s.t.Err() == nil }

func (s *ray) moveTo(radius float32) {
	for i, c := range s.clean.Data {
		change := radius
		if s.file != nil {
			change = float32(int(radius + s.dither[i]))
		}
		s.adv.Data[i] = clamp(c+s.signs[i]*change/255, 0, 1)
	}
}

// succeeds spends one query, and reports whether the image failed to pass with its true label.
func (s *ray) succeeds(radius float32) bool {
	defer s.t.Rewind(s.t.Mark())
	s.moveTo(radius)
	s.steps++
	inBudget := radius <= s.budget
	answer, err := s.ask(inBudget)
	s.t.Fail(err)
	s.won = inBudget && answer == Wrong
	return answer != Right
}

func (s *ray) ask(inBudget bool) (Answer, error) {
	if s.Oracle != nil {
		file := image.NewRGBA(image.Rect(0, 0, s.adv.Dim(2), s.adv.Dim(1)))
		roundInto(file, s.adv.Data)
		return s.Oracle(s.t, Query{s.framed(file), s.label, inBudget})
	}
	p, err := s.predict(s.t, s.exactLogits(s.t, s.adv, nil))
	if p.Label == s.label {
		return Right, err
	}
	return Wrong, err
}
