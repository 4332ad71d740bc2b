package baseline

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/nn"
)

// ViTGuard's settings, and the dropout rate of its classifier's head.
const (
	neighbours = 10
	bandwidth  = 0.26
	dropouts   = 50
	dropRate   = 0.1
)

// A Reference is what a model makes of some clean images, against which KD+BU and LID measure others. It is immutable.
//
// The supervised detectors are fitted anew for each attack. To do that with one pass over each image, [Reference.Measure] the
// clean and the attacked fitting images once, and give their [Features] to FitKDBU, FitLID and FitMSCN.
type Reference struct {
	model    nn.Model
	id       string
	images   map[string]bool
	features nn.Tensor         // [images, features]
	byClass  map[int]nn.Tensor // the same, by the model's label
	layers   []int             // those with a class token
	cls      []nn.Tensor       // for each, [images, width]
}

// NewReference runs a transformer on more than ten different clean images. LID's authors use 100, and kernel density wants
// several of each class.
func NewReference(ctx context.Context, m nn.Model, clean Images) (*Reference, error) {
	r, info := &Reference{model: m, images: map[string]bool{}, byClass: map[int]nn.Tensor{}}, m.Info()
	for layer := range info.Layers {
		if info.HasClassToken(layer) {
			r.layers = append(r.layers, layer)
		}
	}
	if len(info.Classes) == 0 {
		return nil, nn.ErrHeadless
	}
	if info.Head == nil || r.layers == nil {
		return nil, errors.New("KD+BU and LID need a transformer with a class token, whose head can be run alone")
	}
	type pass struct {
		image string
		label int
		rows  [][]float32 // the features, then each layer's class token
	}
	passes, err := mapImages(ctx, detect.Config{Model: m}, clean, 0, func(e *detect.Evidence) (pass, error) {
		v := e.View(nil, 0)
		rows := [][]float32{slices.Clone(v.Features().Data)}
		for _, layer := range r.layers {
			rows = append(rows, slices.Clone(v.CLS(layer).Data))
		}
		p, err := info.Predict(v.Logits.Data)
		return pass{digest(e.Input.Data), p.Label, rows}, err
	})
	if err != nil {
		return nil, err
	}
	tables, byClass := make([][]float32, 1+len(r.layers)), map[int][]float32{}
	for _, p := range passes {
		if !r.images[p.image] {
			r.images[p.image], byClass[p.label] = true, append(byClass[p.label], p.rows[0]...)
			for i, row := range p.rows {
				tables[i] = append(tables[i], row...)
			}
		}
	}
	n := len(r.images)
	if n <= neighbours {
		return nil, fmt.Errorf("a reference needs more than %d different images, and there are %d", neighbours, n)
	}
	width := len(tables[0]) / n
	r.id, r.features = digest(tables...), nn.FromSlice(tables[0], n, width)
	for label, rows := range byClass {
		r.byClass[label] = nn.FromSlice(rows, len(rows)/width, width)
	}
	for _, rows := range tables[1:] {
		r.cls = append(r.cls, nn.FromSlice(rows, n, len(rows)/n))
	}
	return r, nil
}

// Features is all that the supervised detectors read of one image. It can be stored, and judged by any detector that is fitted later
// on the same Reference.
type Features struct {
	KDBU []float32 `json:"kdbu"` // log density, and uncertainty
	LID  []float32 `json:"lid"`  // one for each layer
	MSCN []float32 `json:"mscn"` // the histogram
}

// Features measures an image from evidence of the reference's model, with no pass but the one over the image itself. An image of
// the reference is an error, since it would be its own nearest neighbour.
func (r *Reference) Features(e *detect.Evidence) (Features, error) {
	if e.Tape.Err() == nil && r.images[digest(e.Input.Data)] {
		return Features{}, errors.New("the image is in the reference of KD+BU and LID: fit and test them on others")
	}
	f := Features{slices.Clone(r.kdbu(e).Data), slices.Clone(r.lid(e).Data), slices.Clone(mscnHistogram(e).Data)}
	if err := e.Tape.Err(); err != nil {
		return Features{}, err
	}
	return f, nil
}

// Measure returns the Features of each image, in order. The seed fixes KD+BU's dropout.
func (r *Reference) Measure(ctx context.Context, images Images, seed uint64) ([]Features, error) {
	return mapImages(ctx, detect.Config{Model: r.model}, images, seed, r.Features)
}

// view returns the pass over the image, or nil, with the tape failed, if it is of no use.
func (r *Reference) view(e *detect.Evidence) *detect.View {
	if own, given := r.model.Info(), e.Model.Info(); own.ID != given.ID || own.Hooks != given.Hooks {
		e.Tape.Fail(errors.New("the reference of KD+BU and LID was made with another model"))
	}
	if v := e.View(nil, 0); e.Tape.Err() == nil {
		return v
	}
	return nil
}

// lid returns the estimate of local intrinsic dimensionality at each layer (Ma et al., 2018).
func (r *Reference) lid(e *detect.Evidence) nn.Tensor {
	t, v, estimates := e.Tape, r.view(e), make([]nn.Tensor, len(r.layers))
	if v == nil {
		return t.Zeros(len(r.layers))
	}
	for i, layer := range r.layers {
		estimates[i] = intrinsicDimension(t, v.CLS(layer), r.cls[i])
	}
	return t.Concat(0, estimates...)
}

// intrinsicDimension is the maximum-likelihood estimate at x, [1, width], among points, [n, width].
func intrinsicDimension(t *nn.Tape, x, points nn.Tensor) nn.Tensor {
	const tiny = 1e-9 // for a distance of zero, and for neighbours that are all as far
	distances := t.Distance(points, x)
	near := t.Log(t.Shift(t.Gather(distances.Reshape(points.Dim(0), 1), lowest(distances.Data, neighbours)), tiny))
	spread := t.Mean(t.Scale(t.Sub(near, t.Index(near, 0, neighbours-1)), -1), 0)
	return t.Div(nn.FromSlice([]float32{1}, 1), t.Shift(spread, tiny))
}

// kdbu returns the kernel density and the Bayesian uncertainty (Feinman et al., 2017).
func (r *Reference) kdbu(e *detect.Evidence) nn.Tensor {
	t, v := e.Tape, r.view(e)
	if v == nil {
		return t.Zeros(2)
	}
	points, ok := r.byClass[nn.Argmax(v.Logits.Data)]
	if !ok {
		points = r.features
	}
	return t.Concat(0, logDensity(t, v.Features(), points), uncertainty(t, e.Model.Info(), v.Features()))
}

// logDensity returns the logarithm of the mean Gaussian kernel between x, [1, width], and points, [n, width].
func logDensity(t *nn.Tape, x, points nn.Tensor) nn.Tensor {
	difference := t.Sub(points, x)
	exponents := t.Scale(t.Dot(difference, difference), -1/(2*bandwidth*bandwidth))
	// Every kernel may underflow, so the nearest point's is divided out by way of the softmax.
	nearest := nn.Argmax(exponents.Data)
	share := t.Scale(t.Slice(t.Softmax(exponents), 0, nearest, nearest+1), float32(points.Dim(0)))
	return t.Sub(t.Slice(exponents, 0, nearest, nearest+1), t.Log(share))
}

// uncertainty returns the mean variance of the probabilities under dropout of the features, [1, n], which needs only the head.
func uncertainty(t *nn.Tape, info nn.Info, features nn.Tensor) nn.Tensor {
	n, width := features.Dim(1), info.Tokens.Width
	kept := t.Zeros(dropouts, n)
	for i := range kept.Data {
		if t.Rand().Float32() >= dropRate {
			kept.Data[i] = 1 / (1 - dropRate)
		}
	}
	tokens := t.Mul(kept, features).Reshape(dropouts, n/width, width)
	// A head that reads more than the class token takes the rest from a second token, or from the patches' mean.
	for n > width && tokens.Dim(1) <= info.Tokens.Prefix {
		tokens = t.Concat(1, tokens, t.Slice(tokens, 1, 1, 2))
	}
	probabilities := t.Softmax(info.Head.Classify(t, tokens))
	deviations := t.Sub(probabilities, t.Mean(probabilities, 0))
	return t.Mean(t.Mean(t.Mul(deviations, deviations), 1), 0).Reshape(1)
}
