package train

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/vitshield/vitshield/attack"
	"github.com/vitshield/vitshield/internal/work"
	"github.com/vitshield/vitshield/models"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/pixels"
	"github.com/vitshield/vitshield/vit"
)

// WitnessOptions says how to train a robust witness. Start from DefaultWitnessOptions.
type WitnessOptions struct {
	Options
	// Input is the guarded model's preprocessing. The witness sees that model's input, shrunk to Side pixels a side.
	Input pixels.Preprocess
	Side  int
	// Until, if Epochs is zero, is when training should end. A few trial steps then choose the number of epochs, which
	// is kept in Work for a run that resumes.
	Until time.Time
}

// DefaultWitnessOptions returns the settings for Witness, but for Input, and for Epochs or Until.
func DefaultWitnessOptions() WitnessOptions {
	o := Options{FitOptions: nn.DefaultFitOptions(7e-5), Eps: 3.0 / 255, Steps: 2}
	o.Epochs, o.Batch, o.Chunk, o.Adam.Decay = 0, 16, 8, 0.05
	o.SaveEvery = time.Minute
	return WitnessOptions{Options: o, Side: 160}
}

const (
	// mostEpochs is as many as a time budget buys. More would only learn the images by heart.
	mostEpochs = 60
	// rampShare is the share of training over which the attack's budget grows. At full strength from the first step, it
	// would wipe out what the start knows before the weights could adapt.
	rampShare = 0.4
	// likeness weighs the loss that holds the features to those that the start gave the clean image. They teach far more
	// of a picture than its label does.
	likeness = 2
)

// Validate returns an error if a setting is out of range, or doesn't suit the start.
func (o WitnessOptions) Validate(start nn.Model) error {
	if _, ok := start.(*vit.Model); !ok {
		return errors.New("a robust witness must start from a ViT")
	}
	if patch := start.Info().Tokens.PatchSize; o.Side < patch || o.Side%patch != 0 {
		return fmt.Errorf("the witness's side must be a multiple of its patches' %d pixels, not %d", patch, o.Side)
	}
	if o.Eps == 0 {
		return errors.New("a robust witness needs a budget to train against")
	}
	o.Epochs = cmp.Or(o.Epochs, 1)
	return o.Options.Validate()
}

// Witness trains a classifier that withstands attacks, from a pretrained ViT in float32. It returns the number of epochs too.
func Witness(ctx context.Context, start nn.Model, d Data, o WitnessOptions) (_ Model, epochs int, _ error) {
	if err := cmp.Or(o.Validate(start), checkLabels(d.Train, d.Classes)); err != nil {
		return nil, 0, err
	}
	data, err := d.fingerprint(ctx, o.Pass)
	if err != nil {
		return nil, 0, err
	}
	o.Data += fmt.Sprintf("witness of images %s, %s, side %d, eps %g in %d steps", data, geometry(o.Input), o.Side, o.Eps, o.Steps)
	l, err := newLesson(ctx, start.(*vit.Model), d, o)
	if err != nil {
		return nil, 0, err
	}
	if o.Epochs == 0 {
		key := []any{"epochs", start, o.Data, o.Batch, o.Precision}
		if o.Epochs, err = work.Do(work.Folder(o.Work), key, func() (int, error) { return l.affordable(ctx) }); err != nil {
			return nil, 0, err
		}
	}
	m, err := l.teach(ctx, len(d.Train), o.FitOptions)
	if err != nil {
		return nil, 0, err
	}
	trained, err := models.Copy(ctx, m, nil, exact)
	return trained, o.Epochs, err
}

// A lesson is what a witness learns from.
type lesson struct {
	data    Data
	options WitnessOptions
	// start has the data's classes, and config the witness's size.
	start  *vit.Model
	config vit.Config
	// features holds the start's for each clean image, less their mean.
	features [][]float32
	mean     []float32
}

func newLesson(ctx context.Context, start *vit.Model, d Data, o WitnessOptions) (_ *lesson, err error) {
	l := &lesson{data: d, options: o}
	if l.features, err = features(ctx, start, d.Train, o.Options); err != nil {
		return nil, err
	}
	mean, scale := standardize(l.features)
	head, err := headOn(ctx, l.features, mean, scale, d, o.firstHead())
	if err != nil {
		return nil, err
	}
	if l.start, err = start.Copy(ctx, head, exact); err != nil {
		return nil, err
	}
	l.mean, l.config = mean, l.start.Config()
	l.config.PositionGrid = cmp.Or(l.config.PositionGrid, start.Info().Tokens.Grid)
	l.config.SmoothPositions = true // the only way in which timm resizes them
	// This filter has no negative weights, so it can't magnify a perturbation.
	l.config.Preprocess = pixels.Preprocess{Width: o.Side, Height: o.Side, Filter: pixels.Bilinear}
	return l, nil
}

// teach trains a fresh copy of the start on the first images.
func (l *lesson) teach(ctx context.Context, images int, fit nn.FitOptions) (*vit.Model, error) {
	o := l.options
	m, err := vit.New(ctx, l.config, l.start.Params(), o.trainable())
	if err != nil {
		return nil, err
	}
	// The attack goes through the resize, as a real one must.
	student, attacker := nn.OnInput(m, o.Input), nn.NewTape(ctx)
	a := attack.PGD{RandomStart: true}
	fit.Schedule = func(done float64) {
		a.Eps = o.Eps * float32(min(1, 0.1+0.9*done/rampShare))
		a.Steps, a.Step = o.Steps, a.Eps
		if done < rampShare { // while the budget is small, one long step does as well
			a.Steps, a.Step = 1, 1.5*a.Eps
		}
	}
	return m, nn.Fit(ctx, m.Params(), images, func(t *nn.Tape, items []int) nn.Tensor {
		x, labels := glimpses(t, l.data.Train, items, o.Input)
		trace := t.Trace(nn.Pooled)
		logits := student.Forward(t, attacked(t, attacker, a, student, x, labels), nn.Probe{Hook: trace})
		if t.Err() != nil {
			return t.Zeros(len(items))
		}
		unlike := l.unlikeness(t, trace.At(nn.Pooled, 0), items)
		return t.Add(t.CrossEntropy(logits, labels), t.Scale(unlike, likeness))
	}, fit)
}

// unlikeness returns one less the cosine between each row of features and the start's.
func (l *lesson) unlikeness(t *nn.Tape, own nn.Tensor, items []int) nn.Tensor {
	taught := t.Empty(len(items), len(l.mean))
	for i, item := range items {
		copy(taught.Item(i), l.features[item])
	}
	centred := t.Sub(own, nn.FromSlice(l.mean, len(l.mean)))
	return t.Shift(t.Scale(t.Cosine(centred, taught), -1), 1)
}

// affordable times a few steps, and returns the number of epochs that there is time for.
func (l *lesson) affordable(ctx context.Context) (int, error) {
	const trialSteps = 6
	trial, images := l.options.FitOptions, len(l.data.Train)
	var ends []time.Time
	trial.Epochs, trial.State = trialSteps, ""
	trial.Progress = func(nn.Progress) { ends = append(ends, time.Now()) }
	batch := min(images, trial.Batch)
	if _, err := l.teach(ctx, batch, trial); err != nil {
		return 0, err
	}
	// The first step is left out, since it allocates.
	step := ends[trialSteps-1].Sub(ends[0]) / (trialSteps - 1)
	epoch := max(1, step*time.Duration(images)/time.Duration(batch))
	left := time.Until(l.options.Until)
	if left < epoch {
		return 0, fmt.Errorf("%w: one epoch takes %v, and %v is left for training",
			ErrTooLittleTime, epoch.Round(time.Second), max(0, left).Round(time.Second))
	}
	return int(min(left/epoch, mostEpochs)), nil
}

// ErrTooLittleTime means that a time budget doesn't allow even one pass over the images.
var ErrTooLittleTime = errors.New("the time is too short")
