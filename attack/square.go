package attack

import (
	"errors"
	"image"
	"math"
	"slices"

	"github.com/vitshield/vitshield/internal/setting"
	"github.com/vitshield/vitshield/nn"
)

// Square is the L∞ Square attack (Andriushchenko et al., 2020), which needs logits but no gradient. It starts from random stripes,
// tries ever smaller squares of one colour, keeps those that lower the margin, and stops at the first wrong answer.
type Square struct {
	Eps     float32 `key:"eps"`
	Queries int     `key:"steps" min:"1"`
	// Area is the share of the image that the first squares cover.
	Area float32
}

// NewSquare returns up to 5,000 queries, starting with squares of 0.8 of the image.
func NewSquare(eps float32) Square { return Square{Eps: eps, Queries: 5000, Area: 0.8} }

// Goal returns the budget.
func (s Square) Goal() Goal { return Goal{Eps: s.Eps} }

// Identity names the attack and all its settings.
func (s Square) Identity() string { return setting.Identity("square", s) }

// Perturb implements [Attack].
func (s Square) Perturb(t *nn.Tape, dst nn.Tensor, m nn.Model, x nn.Tensor, y []int) error {
	if err := errors.Join(LInf.check(s.Eps), positive("the number of queries", s.Queries), positive("the area", s.Area)); err != nil {
		return err
	}
	return eachImage(t, dst, m, x, y, s.search)
}

func (s Square) search(j job) error {
	t, x, b := j.t, j.adv, j.ball(j.clean.Data, LInf, s.Eps)
	query := func() float32 {
		defer t.Rewind(t.Mark())
		logits := j.exactLogits(t, x, nil)
		if _, err := j.predict(t, logits); err != nil {
			t.Fail(err)
		}
		return Lead(t, logits, j.label).Data[0]
	}
	// paint pushes each channel of a region to a random end of the budget.
	paint := func(r image.Rectangle) {
		var push [3]float32
		for c := range push {
			push[c] = float32(2*t.Rand().IntN(2) - 1)
		}
		eachRow(x, r, func(lo, hi int) {
			for i := lo; i < hi; i++ {
				x.Data[i] = b.limit(i, x.Data[i]+push[i%3])
			}
		})
	}
	if j.steps = 0; query() < 0 {
		return nil
	}
	// A stripe is one of the model's pixels wide: narrower ones would blend away in the resize.
	width, height, stripe := x.Dim(2), x.Dim(1), int(math.Round(math.Sqrt(float64(j.density(x)))))
	for left := 0; left < width; left += stripe {
		paint(image.Rect(left, 0, min(width, left+stripe), height))
	}
	best, kept := query(), t.Clone(x)
	for j.steps = 1; j.steps < s.Queries && best >= 0 && t.Err() == nil; j.steps++ {
		side := int(math.Round(math.Sqrt(s.area(j.steps-1) * float64(width*height))))
		side = min(max(side, stripe), width, height)
		square := image.Rect(0, 0, side, side).Add(image.Pt(t.Rand().IntN(width-side+1), t.Rand().IntN(height-side+1)))
		// Don't spend a query on the colour that the square has already.
		for changed, tries := false, 0; !changed && tries < 8; tries++ {
			paint(square)
			eachRow(x, square, func(lo, hi int) { changed = changed || !slices.Equal(x.Data[lo:hi], kept.Data[lo:hi]) })
		}
		from, to := kept.Data, x.Data
		if value := query(); value < best {
			best, from, to = value, to, from
		}
		eachRow(x, square, func(lo, hi int) { copy(to[lo:hi], from[lo:hi]) })
	}
	return nil
}

// area follows the paper's schedule for 10,000 queries, stretched to this attack's number.
func (s Square) area(query int) float64 {
	halvings, _ := slices.BinarySearch([]int{10, 50, 200, 500, 1000, 2000, 4000, 6000, 8000}, int(float64(query)/float64(s.Queries)*10000))
	return math.Ldexp(float64(s.Area), -halvings)
}
