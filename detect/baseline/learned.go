package baseline

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/nn"
)

// Learned is a supervised detector: a logistic regression on one part of an image's [Features]. Its score is the log-odds of
// an attack. It is immutable, and differentiable.
type Learned struct {
	name, settings string
	measure        func(*detect.Evidence) nn.Tensor
	part           func(Features) []float32
	// The score is the sum of (feature − mean)·weight, plus the bias.
	mean, weights []float32
	bias          float32
}

// FitKDBU fits the detector of kernel density and Bayesian uncertainty (Feinman et al., 2017), named "kdbu". Fitting makes no pass
// of the model, and the same features give the same detector.
func (r *Reference) FitKDBU(ctx context.Context, clean, attacked []Features) (*Learned, error) {
	settings := fmt.Sprintf("bandwidth %g, %d dropouts of %g, reference %s", bandwidth, dropouts, dropRate, r.id)
	l := Learned{name: "kdbu", settings: settings, measure: r.kdbu, part: func(f Features) []float32 { return f.KDBU }}
	return l.fit(ctx, 2, clean, attacked)
}

// FitLID is FitKDBU for local intrinsic dimensionality (Ma et al., 2018), named "lid".
func (r *Reference) FitLID(ctx context.Context, clean, attacked []Features) (*Learned, error) {
	settings := fmt.Sprintf("%d neighbours, reference %s", neighbours, r.id)
	l := Learned{name: "lid", settings: settings, measure: r.lid, part: func(f Features) []float32 { return f.LID }}
	return l.fit(ctx, len(r.layers), clean, attacked)
}

// FitMSCN is FitKDBU for the histogram of MSCN coefficients (Kherchouche et al., 2020), named "mscn". It reads the pixels alone.
func (*Reference) FitMSCN(ctx context.Context, clean, attacked []Features) (*Learned, error) {
	l := Learned{name: "mscn", settings: fmt.Sprintf("%d bins", bins), measure: mscnHistogram, part: func(f Features) []float32 { return f.MSCN }}
	return l.fit(ctx, bins, clean, attacked)
}

// Name implements detect.Detector.
func (l *Learned) Name() string { return l.name }

func (l *Learned) String() string {
	return l.settings + ", regression " + digest(l.mean, l.weights, []float32{l.bias})
}

// Score implements detect.Detector.
func (l *Learned) Score(e *detect.Evidence) nn.Tensor {
	t, n := e.Tape, len(l.mean)
	return t.Shift(t.Dot(t.Sub(l.measure(e), nn.FromSlice(l.mean, n)), nn.FromSlice(l.weights, n)), l.bias)
}

// Judge returns the score of an image that has been measured already.
func (l *Learned) Judge(f Features) (float32, error) {
	if err := l.check(f, len(l.mean)); err != nil {
		return 0, err
	}
	score := l.bias
	for i, v := range l.part(f) {
		score += (v - l.mean[i]) * l.weights[i]
	}
	return score, nil
}

func (l *Learned) check(f Features, n int) error {
	if values := l.part(f); len(values) != n || !finite(values) {
		return fmt.Errorf("%s needs %d finite features of an image, not %v", l.name, n, values)
	}
	return nil
}

// fit gives both classes the same weight, and penalises the weights as scikit-learn does by default.
func (l Learned) fit(ctx context.Context, n int, clean, attacked []Features) (*Learned, error) {
	if len(clean) < 2 || len(attacked) < 2 {
		return nil, fmt.Errorf("%s needs two or more clean and attacked images to fit on, and has %d and %d", l.name, len(clean), len(attacked))
	}
	all := slices.Concat(clean, attacked)
	table, labels, balance := make([]float32, 0, len(all)*n), make([]int, len(all)), make([]float32, len(all))
	for i, f := range all {
		if err := l.check(f, n); err != nil {
			return nil, err
		}
		table, balance[i] = append(table, l.part(f)...), float32(len(all))/float32(2*len(clean))
		if i >= len(clean) {
			labels[i], balance[i] = 1, float32(len(all))/float32(2*len(attacked))
		}
	}
	var deviations []float32
	l.mean, deviations = standardise(table, n)

	var ps nn.Params
	weights, bias := ps.Values("weight", 1, n), ps.Values("bias", 1)
	if err := ps.Load(ctx, nn.Init(0, 1e-3), nn.LoadOptions{Precision: nn.F32, Trainable: true}); err != nil {
		return nil, err
	}
	o := nn.DefaultFitOptions(0.1)
	o.Epochs, o.Batch, o.Chunk = 300, len(all), len(all)
	// Each step takes every example, so their order doesn't matter.
	err := nn.Fit(ctx, &ps, len(all), func(t *nn.Tape, _ []int) nn.Tensor {
		w := t.Param(weights)
		odds := t.Add(t.Dot(nn.FromSlice(table, len(all), n), w).Reshape(len(all), 1), t.Param(bias))
		losses := t.Mul(t.CrossEntropy(t.Concat(1, t.Zeros(len(all), 1), odds), labels), nn.FromSlice(balance, len(all)))
		return t.Add(losses.Reshape(len(all), 1), t.Scale(t.Dot(w, w), 0.5/float32(len(all))))
	}, o)
	if err != nil {
		return nil, err
	}
	fitted := make([]float32, n+1)
	weights.Read(0, fitted[:n])
	bias.Read(0, fitted[n:])
	for i, deviation := range deviations {
		fitted[i] /= deviation
	}
	l.weights, l.bias = fitted[:n], fitted[n]
	return &l, nil
}

// standardise gives each of a table's n columns a mean of zero and, unless it is constant, a deviation of one.
func standardise(table []float32, n int) (means, deviations []float32) {
	column := make([]float64, len(table)/n)
	for j := range n {
		for i := range column {
			column[i] = float64(table[i*n+j])
		}
		mean, deviation := stat.PopMeanStdDev(column, nil)
		means, deviations = append(means, float32(mean)), append(deviations, cmp.Or(float32(deviation), 1))
		for i := range column {
			table[i*n+j] = (table[i*n+j] - means[j]) / deviations[j]
		}
	}
	return means, deviations
}
