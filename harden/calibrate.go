package harden

import (
	"cmp"
	"context"

	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/internal/batch"
)

// fitImages is enough for the learned score, which here needn't learn what a witness says.
const fitImages = 150

// sureLead is odds of 400 to 1, which a good witness gives nine clean images in ten.
const sureLead = 6

// fit returns the learned score of the default guard, as it is without a witness.
func (j *job) fit(ctx context.Context) (l detect.Learned, err error) {
	preset, err := detect.PresetByName("default")
	if err != nil {
		return l, err
	}
	alone := detect.Models{Classifier: j.Models.Classifier, Shield: j.Models.Shield}
	if j.FitOf != nil {
		preset, err = preset.WithFitOf(j.FitOf, alone)
	} else {
		some := j.data.Train[:min(fitImages, len(j.data.Train))]
		preset, err = preset.FitOn(ctx, alone, batch.Opened(some), j.calibrateOptions(len(some)))
	}
	if err != nil {
		return l, err
	}
	l = *preset.Method.(*detect.Learned)
	// The robust witness is the score that learns no attacks, and a third detector would take false alarms from it.
	l.Disagreement = false
	return l, nil
}

// calibrate sets the thresholds on the held images.
func (j *job) calibrate(ctx context.Context) (*detect.Bundle, error) {
	j.method.Sure = sureLead
	preset := detect.Preset{Name: "hardened", Method: &j.method}
	// A flag on a blocked picture that the model misses is no false alarm, and would raise the threshold for nothing.
	held := j.allowed(j.data.Test)
	o := j.calibrateOptions(len(held))
	o.Policy = j.Policy
	calibration, err := preset.Calibrate(ctx, j.Models, batch.Opened(held), o)
	return &detect.Bundle{Models: j.Models, Calibration: calibration, FPR: j.FPR}, err
}

func (j *job) calibrateOptions(images int) detect.CalibrateOptions {
	o := detect.CalibrateOptions{FPR: j.FPR, Seed: &j.Training.Seed, Surrogates: j.Surrogates, Work: j.Training.Work}
	if pass := j.Training.Pass; pass != nil {
		o.Progress = func(stage string, done, total int) { pass(stage, done, cmp.Or(total, images)) }
	}
	return o
}
