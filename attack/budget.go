package attack

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"

	"github.com/vitshield/vitshield/internal/kernel"
	"github.com/vitshield/vitshield/internal/setting"
)

// A Norm measures a change to an image.
type Norm int

// The norms of a budget.
const (
	LInf Norm = iota // the largest change to any value
	L2               // the root of the sum of the squared changes
)

func (n Norm) String() string {
	if n == L2 {
		return "l2"
	}
	return "linf"
}

// UnmarshalText reads "linf" or "l2", in any case, with or without the l.
func (n *Norm) UnmarshalText(text []byte) error {
	switch strings.TrimPrefix(strings.ToLower(string(text)), "l") {
	case "inf":
		*n = LInf
	case "2":
		*n = L2
	default:
		return fmt.Errorf("unknown norm %q: use linf or l2", text)
	}
	return nil
}

// ParseBudget reads a distance in pixel units, as a fraction ("8/255") or a number ("0.03"). It refuses an L∞ distance of 1 or
// more, which would allow any image at all, and is likely to be a count of 8-bit levels.
func ParseBudget(text string, n Norm) (float32, error) {
	distance, err := setting.ParseNumber(text)
	if err != nil {
		return 0, fmt.Errorf("%q is not a distance: write it as 8/255 or 0.03", text)
	}
	if err := n.check(float32(distance)); err != nil {
		return 0, err
	}
	return float32(distance), nil
}

func (n Norm) check(eps float32) error {
	if n != LInf && n != L2 {
		return fmt.Errorf("unknown norm %d", int(n))
	}
	if err := positive("a distance", eps); err != nil {
		return err
	}
	if n == LInf && eps >= 1 {
		return fmt.Errorf("an L∞ distance of %g covers every image, since pixels run from 0 to 1: for 8-bit levels, write %g/255", eps, eps)
	}
	return nil
}

// wholeLevels returns how many 8-bit levels fit in an L∞ budget, allowing for the round-off in a float32 such as 8/255.
func wholeLevels(eps float32) int { return int(float64(eps)*255 + 1e-4) }

// A ball is the images within eps of one image, and within [0,1].
type ball struct {
	centre []float32
	norm   Norm
	eps    float32
}

// limit returns the nearest value to v that an L∞ ball allows at index i.
func (b ball) limit(i int, v float32) float32 {
	return clamp(clamp(v, b.centre[i]-b.eps, b.centre[i]+b.eps), 0, 1)
}

// advance moves x by size, in the ball's norm, the way that gains most along grad, and then back into the ball.
func (b ball) advance(x, grad []float32, size float32) {
	if b.norm == LInf {
		kernel.StepBySign(x, grad, b.centre, size, b.eps)
		return
	}
	addScaled(x, grad, size, math.Sqrt(dot(grad, grad)))
	b.resize(x, min(1, float64(b.eps)/math.Sqrt(squaredDistance(x, b.centre))))
}

// resize multiplies x's offset from the centre.
func (b ball) resize(x []float32, factor float64) {
	for i, c := range b.centre {
		x[i] = clamp(c+(x[i]-c)*float32(factor), 0, 1)
	}
}

// sample sets x to a random point: uniform in an L∞ ball, and of uniform direction and length in an L2 ball.
func (b ball) sample(x []float32, random *rand.Rand) {
	if b.norm == LInf {
		for i, c := range b.centre {
			x[i] = b.limit(i, c+b.eps*(2*random.Float32()-1))
		}
		return
	}
	for i, c := range b.centre {
		x[i] = c + float32(random.NormFloat64())
	}
	b.resize(x, random.Float64()*float64(b.eps)/math.Sqrt(squaredDistance(x, b.centre)))
}
