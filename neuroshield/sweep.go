package neuroshield

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/vitshield/vitshield/nn"
)

// SweepOptions says which settings Sweep tries. Start from DefaultSweepOptions.
type SweepOptions struct {
	// Base is the setting that the ablations depart from. Its rule Auto stands for Union, and its MaxLoss is not read.
	Base Options
	// Depths lists how many of Base's layers to shield, from the front and from the back. Those beyond their number are left out.
	Depths []int
	// Every combination of Pairs, Percents and Alphas is tried. All the pairs, and Base's p and α, are always among them; larger
	// numbers of pairs than there are, are left out.
	Pairs    []int
	Percents []float64
	Alphas   []float32
	// MaxLoss is how many points of clean accuracy the best setting may lose.
	MaxLoss float64
}

// DefaultSweepOptions returns the paper's ablations, and a limit of five points.
func DefaultSweepOptions() SweepOptions {
	return SweepOptions{
		Base: DefaultOptions(), Depths: []int{1, 2, 3, 4, 6, 9, 11},
		Pairs: []int{10, 25}, Percents: []float64{0.5, 1, 2}, Alphas: []float32{0, 0.1, 0.2, 0.5}, MaxLoss: 5,
	}
}

// Validate returns an error if a setting is out of range, or the model can't take a shield.
func (o SweepOptions) Validate(info nn.Info) error {
	if slices.ContainsFunc(slices.Concat(o.Depths, o.Pairs), func(n int) bool { return n < 1 }) {
		return fmt.Errorf("depths %v and numbers of pairs %v must be 1 or more", o.Depths, o.Pairs)
	}
	return cmp.Or(o.Base.Validate(info), checkLoss(o.MaxLoss),
		checkEach(o.Percents, checkPercent), checkEach(o.Alphas, checkAlpha))
}

// The ablations that a Trial can belong to.
const (
	Grid  = "grid"  // the number of pairs, p and α
	Front = "front" // the first layers alone
	Back  = "back"  // the last layers alone
)

// A Trial is one setting, and how it did on the held-out pairs.
type Trial struct {
	Ablation string   `json:"ablation"`
	Layers   []int    `json:"layers"`
	Pairs    int      `json:"pairs"`
	Percent  float64  `json:"percent"`
	Alpha    float32  `json:"alpha"`
	Accuracy Accuracy `json:"accuracy"`
	Shield   *Shield  `json:"-"`
}

// A SweepResult is every trial of a sweep.
type SweepResult struct {
	Bare   Accuracy
	Trials []Trial
	// Base is the trial of SweepOptions.Base with all the pairs.
	Base *Trial
	// Best is the most accurate under attack of those within the limit, or nil if none of them beats the bare model. Its accuracy
	// is the best of many on the same pairs, so expect less on new ones.
	Best *Trial
}

// Sweep fits many settings, and measures each on the held-out pairs. It reads each stream once, and computes each importance once.
// It keeps a bit for each neuron, for every number of pairs and p.
func Sweep(ctx context.Context, m nn.Model, pairs, heldOut iter.Seq2[Pair, error], o SweepOptions) (*SweepResult, error) {
	if err := o.Validate(m.Info()); err != nil {
		return nil, err
	}
	percents, alphas := sortedWith(o.Percents, o.Base.Percent), sortedWith(o.Alphas, o.Base.Alpha)
	layers := o.Base.layers(m.Info())

	r, chooser, seen, base := new(SweepResult), newSelector(ctx, m, o.Base, percents), 0, 0
	addGrid := func() {
		for _, percent := range percents {
			s := chooser.shield(percent, nil)
			for _, alpha := range alphas {
				if percent == o.Base.Percent && alpha == o.Base.Alpha {
					base = len(r.Trials)
				}
				r.Trials = append(r.Trials, Trial{Ablation: Grid, Layers: layers, Pairs: seen, Percent: percent, Alpha: alpha, Shield: s.withAlpha(alpha)})
			}
		}
	}
	_, err := eachPair(pairs, func(pair Pair) error {
		if slices.Contains(o.Pairs, seen) {
			addGrid()
		}
		seen++
		return chooser.add(pair)
	})
	if err != nil {
		return nil, err
	}
	addGrid()
	r.Trials = append(r.Trials, layerTrials(chooser, r.Trials[base], o.Depths)...)
	r.Base = &r.Trials[base]
	var shields []*Shield
	for _, trial := range r.Trials {
		shields = append(shields, trial.Shield)
	}
	marks, err := markAll(ctx, m, heldOut, shields)
	if err != nil {
		return nil, err
	}
	r.Bare = marks.accuracy(0)
	for i := range r.Trials {
		r.Trials[i].Accuracy = marks.accuracy(i + 1)
	}
	r.Best = r.best(o.MaxLoss)
	return r, nil
}

func sortedWith[T cmp.Ordered](values []T, more ...T) []T {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(values, more))))
}

func layerTrials(chooser selector, base Trial, depths []int) (trials []Trial) {
	for _, ablation := range []string{Front, Back} {
		for _, depth := range sortedWith(depths) {
			if depth >= len(base.Layers) {
				break
			}
			trial := base
			if trial.Ablation, trial.Layers = ablation, base.Layers[:depth]; ablation == Back {
				trial.Layers = base.Layers[len(base.Layers)-depth:]
			}
			trial.Shield = chooser.shield(base.Percent, trial.Layers)
			trials = append(trials, trial)
		}
	}
	return trials
}

// best breaks ties by clean accuracy, and then by order.
func (r *SweepResult) best(maxLoss float64) (best *Trial) {
	const roundOff = 1e-9
	for i, trial := range r.Trials {
		a := trial.Accuracy
		if r.Bare.Clean-a.Clean > maxLoss+roundOff || a.Attacked <= r.Bare.Attacked {
			continue
		}
		if best == nil || cmp.Or(cmp.Compare(a.Attacked, best.Accuracy.Attacked), cmp.Compare(a.Clean, best.Accuracy.Clean)) > 0 {
			best = &r.Trials[i]
		}
	}
	return best
}
