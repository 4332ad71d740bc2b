package neuroshield

import (
	"context"
	"errors"
	"image"
	"math"

	"github.com/vitshield/vitshield/nn"
)

// A pass is one image's activations and their gradients. It lives until its tape is rewound.
type pass struct {
	t     *nn.Tape
	trace *nn.Trace
	label int // the model's answer
}

// differentiate runs an image forwards and backwards. cleanLabel is the model's answer for the pair's clean image, or −1 if this is it.
func differentiate(t *nn.Tape, m nn.Model, img image.Image, kinds nn.Kind, need nn.Need, objective Objective, cleanLabel int) (pass, error) {
	if img == nil {
		return pass{}, errors.New("a pair lacks an image")
	}
	info, trace := m.Info(), t.Trace(kinds)
	trace.Need = need
	logits := m.Forward(t, t.Watch(t.Input(img, info.Preprocess)), nn.Probe{Hook: trace})
	if err := t.Err(); err != nil {
		return pass{}, err
	}
	answer, err := info.Predict(logits.Data)
	if err != nil {
		return pass{}, err
	}
	if cleanLabel < 0 {
		cleanLabel = answer.Label
	}
	scalar := t.Index(logits, 1, answer.Label)
	if len(info.Classes) == 2 { // a head with one logit has a constant for the other
		scalar = t.Sub(scalar, t.Index(logits, 1, 1-answer.Label))
	}
	if objective == Loss {
		scalar = t.CrossEntropy(logits, []int{cleanLabel})
	}
	return pass{t, trace, answer.Label}, t.Backward(scalar)
}

// A grid is a value for each token and channel of a site.
type grid struct {
	values []float32
	width  int
}

func (g grid) tokens() int { return len(g.values) / g.width }

func (g grid) row(token int) []float32 { return g.values[token*g.width:][:g.width] }

// at returns a site's activations and their gradients.
func (p pass) at(site nn.Site) (activation, gradient grid) {
	x := p.trace.At(site.Kind, site.Layer)
	return grid{x.Data, x.Dim(-1)}, grid{p.t.Grad(x).Data, x.Dim(-1)}
}

// A ranking lists each token's most important channels, the best first. A channel of no importance is never listed: most of the
// last block has none.
type ranking struct {
	width    int
	channels [][]int32
}

// picksOf returns how many of a token's neurons make up a percentage.
func picksOf(percent float64, width int) int {
	return max(1, int(math.Round(percent/100*float64(width))))
}

func (r ranking) top(token int, percent float64) []int32 {
	return r.channels[token][:min(len(r.channels[token]), picksOf(percent, r.width))]
}

// rank orders the best percent of each token's channels by the magnitude of activation × gradient. If pooled, importance is first
// summed over the tokens, which then share one list.
func rank(activation, gradient grid, percent float64, pooled bool) ranking {
	r := ranking{activation.width, make([][]int32, activation.tokens())}
	importance, n := make([]float32, r.width), picksOf(percent, r.width)
	for token := range r.channels {
		g := gradient.row(token)
		for c, a := range activation.row(token) {
			importance[c] += a * g[c]
		}
		if !pooled {
			r.channels[token] = largest(importance, n)
			clear(importance)
		}
	}
	if pooled {
		shared := largest(importance, n)
		for token := range r.channels {
			r.channels[token] = shared
		}
	}
	return r
}

// largest returns the indices of the n values of largest magnitude, in falling order and without zeros. Of equals the first wins.
func largest(values []float32, n int) []int32 {
	magnitude := func(i int32) float32 { return math.Float32frombits(math.Float32bits(values[i]) &^ (1 << 31)) }
	best, floor := make([]int32, 0, n), float32(0)
	for i := range int32(len(values)) {
		v := magnitude(i)
		if !(v > floor) {
			continue
		}
		if len(best) < n {
			best = append(best, i)
		}
		at := len(best) - 1
		for ; at > 0 && magnitude(best[at-1]) < v; at-- {
			best[at] = best[at-1]
		}
		best[at] = i
		if len(best) == n {
			floor = magnitude(best[n-1])
		}
	}
	return best
}

// rankAll ranks every site of a pass.
func (p pass) rankAll(sites []nn.Site, percent float64, pooled bool) []ranking {
	rankings := make([]ranking, len(sites))
	for i, site := range sites {
		activation, gradient := p.at(site)
		rankings[i] = rank(activation, gradient, percent, pooled)
	}
	return rankings
}

// twins holds the passes of both images of a pair at once.
type twins struct {
	model              nn.Model
	clean, adversarial *nn.Tape
}

func newTwins(ctx context.Context, m nn.Model) twins {
	return twins{m, nn.NewTape(ctx), nn.NewTape(ctx)}
}

// run differentiates both images, and ends the last pair's passes.
func (w twins) run(pair Pair, kinds nn.Kind, need nn.Need, ofClean, ofAdversarial Objective) (clean, adversarial pass, err error) {
	w.clean.Rewind(nn.Mark{})
	w.adversarial.Rewind(nn.Mark{})
	if clean, err = differentiate(w.clean, w.model, pair.Clean, kinds, need, ofClean, -1); err == nil {
		adversarial, err = differentiate(w.adversarial, w.model, pair.Adversarial, kinds, need, ofAdversarial, clean.label)
	}
	return clean, adversarial, err
}
