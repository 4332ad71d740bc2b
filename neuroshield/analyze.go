package neuroshield

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"math"
	"slices"

	"github.com/vitshield/vitshield/internal/kernel"
	"github.com/vitshield/vitshield/nn"
)

// An Analysis traces attacks through a model's layers. Every figure is a mean over the pairs, and lists run in the order of a pass.
type Analysis struct {
	Pairs int `json:"pairs"`
	// Targets counts the pairs that had a Target.
	Targets int               `json:"targets"`
	CLS     []CLSSimilarity   `json:"cls"`
	Tokens  []TokenSimilarity `json:"tokens"`
	Neurons []NeuronShare     `json:"neurons"`
}

// CLSSimilarity holds the cosines among class tokens after one block (the paper's figure 1). Those with the target are zero
// if no pair had one.
type CLSSimilarity struct {
	Layer           int     `json:"layer"`
	InputPerturbed  float64 `json:"input_perturbed"`
	TargetPerturbed float64 `json:"target_perturbed"`
	InputTarget     float64 `json:"input_target"`
}

// TokenSimilarity is the distribution of the cosine between a clean and a perturbed patch token at one site (figure 2).
type TokenSimilarity struct {
	nn.Site
	// Shares sums to 1. Bin 0 holds negative cosines, and bin i those from (i−1)/10 up to i/10.
	Shares [11]float64 `json:"shares"`
}

// NeuronShare is the share of the neurons that a perturbed image picks at one site which its clean twin doesn't (figure 3).
type NeuronShare struct {
	nn.Site
	Percent float64 `json:"percent"`
	Share   float64 `json:"share"`
}

// AnalyzeOptions says how Analyze picks neurons.
type AnalyzeOptions struct {
	Percents  []float64
	Objective Objective
}

// DefaultAnalyzeOptions returns the paper's p of 0.1, 0.5, 1 and 2%.
func DefaultAnalyzeOptions() AnalyzeOptions {
	return AnalyzeOptions{Percents: []float64{0.1, 0.5, 1, 2}}
}

// Validate returns an error if a setting is out of range, or the model lacks a site that is analysed.
func (o AnalyzeOptions) Validate(info nn.Info) error {
	if len(o.Percents) == 0 {
		return errors.New("the analysis needs a value of p")
	}
	return cmp.Or(checkTapped(info, Sites|tokenSites), checkEach(o.Percents, checkPercent), objectiveNames.Check(o.Objective))
}

// tokenSites is where tokens are compared: both branches, and the residual sum that ends a block.
const tokenSites = nn.Proj | nn.FC2 | nn.Block

// Analyze runs the paper's three analyses on a stream of pairs. The model may have a shield on.
func Analyze(ctx context.Context, m nn.Model, pairs iter.Seq2[Pair, error], o AnalyzeOptions) (*Analysis, error) {
	info := m.Info()
	if err := o.Validate(info); err != nil {
		return nil, err
	}
	a, passes := newAnalysis(info, o.Percents), newTwins(ctx, m)
	var err error
	a.Pairs, err = eachPair(pairs, func(pair Pair) error {
		clean, adversarial, err := passes.run(pair, Sites|tokenSites, nn.AllTokens, o.Objective, o.Objective)
		if err != nil {
			return err
		}
		a.addTokens(info, clean, adversarial)
		a.addNeurons(clean, adversarial, o.Percents)
		return a.addCLS(m, pair, clean, adversarial)
	})
	if err != nil {
		return nil, err
	}
	a.average()
	return a, nil
}

func newAnalysis(info nn.Info, percents []float64) *Analysis {
	a := new(Analysis)
	for layer := range info.Layers {
		if info.HasClassToken(layer) {
			a.CLS = append(a.CLS, CLSSimilarity{Layer: layer})
		}
	}
	for _, site := range (Options{Sites: tokenSites}).sites(info) {
		if site.Layer < info.Layers-info.Tokens.ClassLayers {
			a.Tokens = append(a.Tokens, TokenSimilarity{Site: site})
		}
	}
	for _, site := range (Options{Sites: Sites}).sites(info) {
		for _, percent := range percents {
			a.Neurons = append(a.Neurons, NeuronShare{Site: site, Percent: percent})
		}
	}
	return a
}

func (a *Analysis) addCLS(m nn.Model, pair Pair, clean, adversarial pass) error {
	var target *nn.Trace
	if t := clean.t; pair.Target != nil {
		target = t.Trace(nn.Block)
		m.Forward(t, t.Input(pair.Target, m.Info().Preprocess), nn.Probe{Hook: target})
		if err := t.Err(); err != nil {
			return err
		}
		a.Targets++
	}
	for i := range a.CLS {
		s := &a.CLS[i]
		cls := func(trace *nn.Trace) []float32 {
			x := trace.At(nn.Block, s.Layer)
			return x.Data[:x.Dim(-1)]
		}
		s.InputPerturbed += cosine(cls(clean.trace), cls(adversarial.trace))
		if target != nil {
			s.TargetPerturbed += cosine(cls(target), cls(adversarial.trace))
			s.InputTarget += cosine(cls(clean.trace), cls(target))
		}
	}
	return nil
}

func (a *Analysis) addTokens(info nn.Info, clean, adversarial pass) {
	for i := range a.Tokens {
		s := &a.Tokens[i]
		before, _ := clean.at(s.Site)
		after, _ := adversarial.at(s.Site)
		prefix := info.PrefixAt(s.Layer)
		for token := prefix; token < before.tokens(); token++ {
			bin := int(math.Floor(10*cosine(before.row(token), after.row(token)))) + 1
			s.Shares[min(max(bin, 0), len(s.Shares)-1)] += 1 / float64(before.tokens()-prefix)
		}
	}
}

func (a *Analysis) addNeurons(clean, adversarial pass, percents []float64) {
	for shares := range slices.Chunk(a.Neurons, len(percents)) {
		site := []nn.Site{shares[0].Site}
		before, after := clean.rankAll(site, slices.Max(percents), false)[0], adversarial.rankAll(site, slices.Max(percents), false)[0]
		for i, percent := range percents {
			picked, alone := 0, 0
			for token := range after.channels {
				for _, c := range after.top(token, percent) {
					if picked++; !slices.Contains(before.top(token, percent), c) {
						alone++
					}
				}
			}
			shares[i].Share += float64(alone) / float64(max(picked, 1))
		}
	}
}

func (a *Analysis) average() {
	pairs, targets := float64(a.Pairs), float64(max(a.Targets, 1))
	for i, s := range a.CLS {
		a.CLS[i] = CLSSimilarity{s.Layer, s.InputPerturbed / pairs, s.TargetPerturbed / targets, s.InputTarget / targets}
	}
	for i := range a.Tokens {
		for bin := range a.Tokens[i].Shares {
			a.Tokens[i].Shares[bin] /= pairs
		}
	}
	for i := range a.Neurons {
		a.Neurons[i].Share /= pairs
	}
}

// cosine is zero beside a zero vector, which a shield with α = 0 can make.
func cosine(a, b []float32) float64 {
	return float64(kernel.Dot(a, b)) / max(math.Sqrt(float64(kernel.Dot(a, a))*float64(kernel.Dot(b, b))), 1e-30)
}
