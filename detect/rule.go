package detect

import (
	"fmt"
	"math"
	"slices"
)

// A Rule joins the detectors' scores into one measure of suspicion. The rule is calibrated as a whole, so the rate of false
// alarms doesn't grow with the number of detectors.
type Rule int

const (
	// Any follows the detector whose score is the most unusual: ViTGuard's joint rule.
	Any Rule = 0
	// Sum adds the scores, each divided by its standard deviation on clean images.
	Sum Rule = -1
	// Foremost is Any, but the first detector gets three false alarms for each one of another's.
	Foremost Rule = -2
)

// Vote flags an image that at least k detectors find unusual. Vote(1) is Any.
func Vote(k int) Rule { return Rule(max(k, 1) - 1) }

func (r Rule) String() string {
	switch r {
	case Any:
		return "any"
	case Sum:
		return "sum"
	case Foremost:
		return "foremost"
	}
	return fmt.Sprintf("vote of %d", int(r)+1)
}

// Joins reports whether the rule can join so many detectors.
func (r Rule) Joins(detectors int) bool { return r >= Foremost && r.decider() < detectors }

// decider counts the detectors that find an image more unusual than the one that the rule follows.
func (r Rule) decider() int { return max(0, int(r)) }

// place weighs a detector's rank. The first rank keeps its place, so that a score beyond all clean ones always flags.
func (r Rule) place(detector, rank int) int {
	if r == Foremost && detector > 0 {
		return 3*rank - 2
	}
	return rank
}

// A reference is the clean images' scores, ready for ranking a new image among them.
//
// The new image joins the clean ones before anything is standardised or ranked. Every image is then treated alike, so a clean
// image is equally likely to take any rank, and the p-value is exact without setting images aside (full conformal prediction).
type reference struct {
	rule    Rule
	columns []column
}

// A column is one detector's clean scores.
type column struct {
	scores        []float32
	atLeast       []int // for each, how many clean scores are as high
	mean, squares float64
}

func newReference(rule Rule, scores [][]float32) *reference {
	r := &reference{rule: rule}
	for _, values := range scores {
		c, sorted := column{scores: values}, slices.Sorted(slices.Values(values))
		for _, v := range values {
			below, _ := slices.BinarySearch(sorted, v)
			c.atLeast = append(c.atLeast, len(values)-below)
			c.mean += float64(v) / float64(len(values))
		}
		for _, v := range values {
			c.squares += (float64(v) - c.mean) * (float64(v) - c.mean)
		}
		r.columns = append(r.columns, c)
	}
	return r
}

// joined is a column with the new image's score among its own.
type joined struct {
	*column
	score        float32
	rank         int
	mean, spread float64
}

func (c *column) join(score float32) joined {
	n, gap := float64(len(c.scores)), float64(score)-c.mean
	j := joined{column: c, score: score, rank: 1, mean: c.mean + gap/(n+1), spread: math.Sqrt((c.squares + gap*gap*n/(n+1)) / (n + 1))}
	for _, v := range c.scores {
		if v >= score {
			j.rank++
		}
	}
	return j
}

// at returns the standardised score and the rank, from 1 for the highest, of clean image i, or of the new image if i is negative.
func (j *joined) at(i int) (z float64, rank int) {
	score, rank := j.score, j.rank
	if i >= 0 {
		if score, rank = j.scores[i], j.atLeast[i]; j.score >= score {
			rank++
		}
	}
	if j.spread == 0 {
		return 0, rank
	}
	return (float64(score) - j.mean) / j.spread, rank
}

// pValue returns the share of images, this one included, that are at least as suspicious as this one.
func (r *reference) pValue(row []float32) float64 {
	columns, evidence := make([]joined, 0, 16), make([]float64, 0, 16)
	for i := range r.columns {
		columns = append(columns, r.columns[i].join(row[i]))
	}
	suspicion := func(image int) float64 {
		sum, evidence := 0.0, evidence
		for i := range columns {
			z, rank := columns[i].at(image)
			sum += z
			// Each detector has its own image at each rank. Without z to break those ties, the lowest p-values would be out of reach.
			evidence = append(evidence, z/(2+2*math.Abs(z))-float64(r.rule.place(i, rank)))
		}
		if r.rule == Sum {
			return sum
		}
		slices.Sort(evidence)
		return evidence[len(evidence)-1-r.rule.decider()]
	}
	own, count, n := suspicion(-1), 1, len(r.columns[0].scores)
	for image := range n {
		if suspicion(image) >= own {
			count++
		}
	}
	return float64(count) / float64(n+1)
}

// DefaultFPR is the share of clean images that a guard may flag, unless it is given another.
const DefaultFPR = 0.01

// roundOff lets a p-value of 1/100 meet a rate of 0.01, however either was computed.
const roundOff = 1e-12

// MinImages returns the fewest clean images that can support a rate of false alarms.
func MinImages(fpr float64) int { return int(min(math.Ceil(1/(fpr+roundOff)), math.MaxInt32)) - 1 }

// checkRate returns the rate to use, or why n clean images can't support it.
func checkRate(fpr float64, n int) (float64, error) {
	if fpr == 0 {
		fpr = DefaultFPR
	}
	if !(fpr > 0 && fpr < 1) {
		return 0, fmt.Errorf("the false-alarm rate is %g; it must be a share between 0 and 1, such as 0.01", fpr)
	}
	if need := MinImages(fpr); n < need {
		return 0, fmt.Errorf("a false-alarm rate of %.4g%% needs %d or more different clean images, and there are %d: use more images or a higher rate", 100*fpr, need, n)
	}
	return fpr, nil
}
