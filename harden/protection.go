package harden

import (
	"context"
	"slices"

	"github.com/vitshield/vitshield/attack"
	"github.com/vitshield/vitshield/attack/adaptive"
	"github.com/vitshield/vitshield/dataset"
	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/internal/batch"
	"github.com/vitshield/vitshield/internal/damage"
	"github.com/vitshield/vitshield/internal/work"
	"github.com/vitshield/vitshield/nn"
)

// Protection is what came of attacking a hardened guard's witness with [adaptive.Sway]. An image is protected if no wrong
// answer of the model's would pass. It is a measurement, and no proof.
type Protection struct {
	// Attacked counts the images. They are those that the model gets right or, under a policy, those that it blocks.
	Attacked int     `json:"attacked"`
	Eps      float32 `json:"eps"`
	// Protected has an entry for each of 1, 2 and 5% that the calibration supports, and for the guard's own rate.
	Protected []Share `json:"protected"`
	// Lowest holds, by each image's path, the lowest score of the witness's that the attack reached.
	Lowest map[string]float32 `json:"-"`
}

// A Share counts the images that are protected at one rate of false alarms.
type Share struct {
	FPR    float64 `json:"fpr"`
	Images int     `json:"images"`
	// Limit is the highest score of the witness's that passes.
	Limit float32 `json:"limit"`
}

// A Trial attacks a hardened guard on images that its witness didn't learn from.
type Trial struct {
	adaptive.Sway
	// Most, if not zero, limits the images that are attacked.
	Most int
	// Work, if set, is a folder that keeps each image's result. Progress may be nil.
	Work     string
	Progress func(stage string, done, total int)
}

// Measure attacks the samples in order. One without a label has the model's.
func (tr Trial) Measure(ctx context.Context, samples []dataset.Sample) (Protection, error) {
	p := Protection{Eps: tr.Eps, Protected: tr.shares()}
	tr.Enough = p.Protected[len(p.Protected)-1].Limit
	samples, err := tr.eligible(ctx, samples)
	if err != nil {
		return p, err
	}
	o := batch.Options{Progress: batch.Counter(tr.Progress, "attacking the result", len(samples))}
	scores, err := batch.Collect(ctx, batch.Of(samples), o, tr.lowest)
	p.Attacked, p.Lowest = len(scores), map[string]float32{}
	for image, score := range scores {
		p.Lowest[samples[image].Path] = score
		for i, share := range p.Protected {
			if score > share.Limit {
				p.Protected[i].Images++
			}
		}
	}
	return p, err
}

// shares returns the rates in rising order, with nothing counted yet.
func (tr Trial) shares() (shares []Share) {
	rates := []float64{0.01, 0.02, 0.05, tr.Guard.FPR()}
	slices.Sort(rates)
	for _, fpr := range slices.Compact(rates) {
		if limit, err := tr.Guard.Limit(fpr); err == nil {
			shares = append(shares, Share{FPR: fpr, Limit: limit})
		}
	}
	return shares
}

// eligible returns the first samples that are worth an attacker's while, each with its label.
func (tr Trial) eligible(ctx context.Context, samples []dataset.Sample) (kept []dataset.Sample, _ error) {
	blocked := tr.Guard.Robust().Blocked()
	check := func(t *nn.Tape, s dataset.Sample) (dataset.Sample, error) {
		img, err := s.Open()
		if err != nil {
			return s, err
		}
		answer, err := nn.Classify(t, tr.Guard.Config().Model, detect.AsShown(img))
		isWrong := s.Label >= 0 && s.Label != answer.Label
		if s.Label = answer.Label; isWrong || len(blocked) > 0 && !slices.Contains(blocked, s.Label) {
			s.Label = -1
		}
		return s, err
	}
	for s, err := range batch.Map(ctx, batch.Of(samples), batch.Options{}, check) {
		if err != nil {
			return nil, err
		}
		if s.Label >= 0 {
			kept = append(kept, s)
		}
		if tr.Most > 0 && len(kept) == tr.Most {
			break
		}
	}
	return kept, nil
}

// lowest returns the lowest score that the attack reaches on one image.
func (tr Trial) lowest(t *nn.Tape, s dataset.Sample) (float32, error) {
	img, err := s.Open()
	if err != nil {
		return 0, err
	}
	img = detect.AsShown(img)
	robust := tr.Guard.Robust()
	if size := img.Bounds().Size(); attack.AtFile.Heavy(size.X * size.Y) {
		// A file twice the input's size gives an attacker about as much as any larger one, in far less time.
		input := robust.Model.Info().Preprocess
		if img, err = damage.Shrink(2*max(input.Width, input.Height))(img, nil); err != nil {
			return 0, err
		}
	}
	key := []any{"sway", robust.String(), img, s.Label, tr.Eps, tr.Steps, tr.Targets, tr.Restarts, tr.Enough}
	return work.Do(work.Folder(tr.Work), key, func() (float32, error) {
		t.Seed(nn.SeedFor(0, s.Name))
		swayed, err := tr.Run(t, img, s.Label)
		return swayed.Score, err
	})
}

func (j *job) attack(ctx context.Context, b *detect.Bundle) (Protection, error) {
	guard, err := b.Guard(detect.Options{})
	if err != nil {
		return Protection{}, err
	}
	trial := Trial{Sway: adaptive.NewSway(guard, j.Eps), Most: j.Attacked, Work: j.Training.Work, Progress: j.Training.Pass}
	trial.Steps = j.AttackSteps
	return trial.Measure(ctx, j.data.Test)
}
