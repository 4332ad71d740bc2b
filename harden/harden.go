// Package harden makes a guard that holds against an attacker who has read its source. From clean images it trains a
// small witness to withstand attacks, calibrates a guard that asks it, and attacks the result. The guarded model and its
// answers don't change. It suits models of a few classes, with a hundred images or more of each.
package harden

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/internal/atomicfile"
	"github.com/vitshield/vitshield/internal/work"
	"github.com/vitshield/vitshield/models"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/train"
)

// DefaultStart names the pretrained ViT that a witness starts from, unless the user has another.
const DefaultStart = "timm/vit_small_patch16_224.augreg_in21k_ft_in1k"

// Options says how to harden. Start from DefaultOptions.
type Options struct {
	// Eps is the attacker's L∞ budget. Training uses half as much again, because its attack is a brief one.
	Eps float32
	// Time is about how long a run may take. Training gets most of it. Training.Epochs, if set, takes its place.
	Time time.Duration
	// FPR is the share of clean images that the guard may flag; zero means detect.DefaultFPR.
	FPR float64
	// Policy, if set, is remembered, and the witness then objects only to the classes that it blocks.
	Policy detect.Policy
	// Data says how images are found, and which are held out for the thresholds and the attack.
	Data train.DataOptions
	// Training has the witness's size, the seed and the callbacks. A run sets its Eps, Input, Until, State and Work.
	Training train.WitnessOptions
	// Surrogates are as in detect.CalibrateOptions. FitOf, if set, is a calibration of the same model whose fit is kept.
	Surrogates []nn.Model
	FitOf      *detect.Calibration
	// Attacked is the most images that the closing attack takes, and AttackSteps is its adaptive.Sway.Steps.
	Attacked, AttackSteps int
}

// DefaultOptions returns 40 minutes against a budget of 2/255, with a fifth of the images held out.
func DefaultOptions() Options {
	o := Options{Eps: 2.0 / 255, Time: 40 * time.Minute, Attacked: 100, AttackSteps: 30}
	o.Data, o.Training = train.DefaultDataOptions(), train.DefaultWitnessOptions()
	o.Data.Holdout = 0.2
	return o
}

// A Run is a whole job. It writes a bundle to Out, whole or not at all. Until then it keeps its progress in Out.work,
// so that the same Run goes on from where it was stopped.
type Run struct {
	// Out is a new or empty folder.
	Out string
	// Models holds the classifier and any shield.
	Models detect.Models
	// Start is the pretrained ViT, in float32, that the witness is trained from.
	Start nn.Model
	// Earlier, if set, is a hardened bundle that stands in for Models and Start. Its witness and its fit are kept, and the
	// run only sets new thresholds, as another policy or another camera needs.
	Earlier *detect.Bundle
	Options
}

// A Report says what a Run wrote, and how well it holds.
type Report struct {
	Out string `json:"out"`
	// Images counts those that the witness learned from, and Held those that set the thresholds.
	Images int `json:"images"`
	Held   int `json:"held"`
	// Epochs is zero if the witness was kept.
	Epochs int `json:"epochs"`
	Protection
}

// Harden makes the bundle from the clean images under some paths. Images without a label get the model's.
func (r Run) Harden(ctx context.Context, paths []string) (report Report, err error) {
	j, err := r.begin(ctx, paths)
	if err != nil {
		return report, err
	}
	prepare := j.learn
	if r.Earlier != nil {
		prepare = j.keep
	}
	if err := prepare(ctx); err != nil {
		return report, err
	}
	bundle, err := j.calibrate(ctx)
	if err != nil {
		return report, err
	}
	report = Report{Out: r.Out, Images: len(j.method.Trained), Held: bundle.Calibration.Images(), Epochs: j.epochs}
	if report.Protection, err = j.attack(ctx, bundle); err != nil {
		return report, err
	}
	if err := bundle.Save(r.Out); err != nil {
		return report, err
	}
	_ = os.Remove(j.Training.State) // one that stays does no harm
	work.Folder(j.Training.Work).Remove()
	return report, nil
}

// A job is a Run under way.
type job struct {
	Run
	deadline time.Time
	model    nn.Model // with its shield
	data     train.Data
	method   detect.Hardened
	epochs   int
}

// begin checks all that it can before any long work, and finds the images.
func (r Run) begin(ctx context.Context, paths []string) (j *job, err error) {
	j = &job{Run: r, deadline: time.Now().Add(r.Time)}
	if r.Earlier != nil {
		j.Models = r.Earlier.Models
		j.FPR = cmp.Or(r.FPR, r.Earlier.FPR)
		j.Policy = r.Policy.Or(r.Earlier.Policy).Or(r.Earlier.Calibration.Policy())
	}
	if j.model, err = j.Models.Shielded(); err != nil {
		return nil, err
	}
	info := j.model.Info()
	j.Training.Eps, j.Training.Input = 1.5*r.Eps, info.Preprocess
	j.Training.Work = string(work.Beside(r.Out))
	j.Training.State = filepath.Join(j.Training.Work, "witness.state")
	if err := cmp.Or(j.validate(), atomicfile.CheckDir(r.Out)); err != nil {
		return nil, err
	}
	screen, err := detect.NewScreen(j.model, j.Policy)
	if err != nil {
		return nil, err
	}
	if j.method.Blocked = screen.Labels(); len(j.method.Blocked) == len(info.Classes) {
		return nil, errors.New("the policy blocks every class")
	}
	o := r.Data
	o.Context, o.Classes, o.Unlabelled, o.Pass = ctx, info.Classes, true, r.Training.Pass
	j.data, err = train.Gather(paths, o)
	return j, err
}

func (j *job) validate() error {
	switch info := j.model.Info(); {
	case len(info.Classes) < 2:
		return nn.ErrHeadless
	case info.MultiLabel:
		return errors.New("a witness vouches for one class an image, and the model is multi-label")
	case !(j.Eps >= 1.0/255 && j.Eps <= 0.5):
		return fmt.Errorf("the budget must be from 1/255 to 0.5, not %g", j.Eps)
	case j.Attacked < 1 || j.AttackSteps < 1:
		return fmt.Errorf("the closing attack needs an image and a step or more, not %d and %d", j.Attacked, j.AttackSteps)
	case j.Earlier != nil:
		return nil
	case j.Time <= 0 && j.Training.Epochs == 0:
		return errors.New("give a time or a number of epochs")
	}
	return j.Training.Validate(j.Start)
}

// learn fits the learned score, and trains the witness in the time that is left.
func (j *job) learn(ctx context.Context) (err error) {
	if err := checkCount(len(j.data.Train), len(j.model.Info().Classes)); err != nil {
		return err
	}
	if j.data, err = j.data.LabelWith(ctx, j.model, j.Training.Options); err != nil {
		return err
	}
	if err := cmp.Or(checkClasses(j.data, j.model.Info()), j.checkHeld()); err != nil {
		return err
	}
	if j.method.Learned, err = j.fit(ctx); err != nil {
		return err
	}
	// The rest is for the thresholds and the closing attack.
	const trainingShare = 0.88
	j.Training.Until = time.Now().Add(time.Duration(trainingShare * float64(time.Until(j.deadline))))
	witness, epochs, err := train.Witness(ctx, j.Start, j.data, j.Training)
	if err != nil {
		return err
	}
	if j.Models.Witness, err = models.Copy(ctx, witness, nil, nn.LoadOptions{Precision: j.model.Info().Precision}); err != nil {
		return err
	}
	j.epochs, j.method.Witness = epochs, j.Models.Witness.Info().ID
	for _, s := range j.data.Train {
		j.method.Trained = append(j.method.Trained, j.name(s))
	}
	return nil
}

// keep takes the witness and the fit of the earlier bundle, and holds out every image that they didn't learn from.
func (j *job) keep(ctx context.Context) (err error) {
	preset, _ := j.Earlier.Calibration.Preset()
	earlier, ok := preset.Method.(*detect.Hardened)
	if !ok {
		return fmt.Errorf("the bundle's guard is %q, and has no robust witness to keep: name its model instead", preset.Name)
	}
	j.method.Learned, j.method.Witness, j.method.Trained = earlier.Learned, earlier.Witness, earlier.Trained
	j.data.Train, j.data.Test = nil, j.unseen()
	if j.data, err = j.data.LabelWith(ctx, j.model, j.Training.Options); err != nil {
		return err
	}
	return j.checkHeld()
}
