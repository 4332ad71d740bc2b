package eval

import (
	"context"
	"errors"
	"fmt"
	"image"
	"path/filepath"

	"github.com/vitshield/vitshield/attack"
	"github.com/vitshield/vitshield/dataset"
	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/nn"
)

// A Suite is all that an evaluation's results depend on.
type Suite struct {
	// Model is what is attacked, with any shield already on it. Every guard must watch this model.
	Model nn.Model
	// Images supplies the test images and, unless there is a Reference, those for fitting and calibration.
	Images, Reference []Image
	Sizes             Sizes
	// At says which pixels are attacked. Under [attack.AtInput] clean images are resized first too, or their size alone would
	// tell a detector that they are clean.
	At   attack.At
	Seed uint64
	// FPR is the rate of false alarms to report first. Zero means 1%, or 5% if the images are too few for that.
	FPR float64

	// Policy, unless it is zero, has the first guard measured as a moderation service: see [PolicyResult].
	Policy detect.Policy

	// Guards lists what to measure. The first is the one that the summary and the retries are about.
	Guards   []Guard
	Attacks  []Attack
	Defences []Defence

	// Examples puts one success of each attack in the results, and so some of the images in the report.
	Examples bool
	// About holds settings that only the caller knows, such as the model's name, for the report.
	About map[string]string
}

// An Image is one of the user's clean images.
type Image struct {
	// Path is shown in the report. Name decides the image's place in the split, so it should be the same on every machine.
	Path, Name string
	// Label is the true class, or −1 to take the model's answer for it.
	Label int
	// Open may be called more than once, from any goroutine.
	Open func() (image.Image, error)
}

// FindImages fills in Images and Reference with the images under some paths, and their labels. Reference may be empty. If it
// isn't, a data set with parts gives its training part to the reference, and its test part to testing.
func (s *Suite) FindImages(paths, reference []string, o dataset.Options) (err error) {
	o.Labels, o.Classes = true, s.Model.Info().Classes
	if len(reference) > 0 {
		o.Split = "train"
		s.Reference, err = find(reference, o)
		if err != nil {
			return fmt.Errorf("the images to calibrate on: %w", err)
		}
		o.Split = "test"
	}
	s.Images, err = find(paths, o)
	return err
}

func find(paths []string, o dataset.Options) ([]Image, error) {
	samples, _, err := dataset.List(paths, o)
	return mapped(samples, func(s dataset.Sample) Image {
		return Image{Path: filepath.ToSlash(s.Path), Name: s.Name, Label: s.Label, Open: s.Open}
	}), err
}

// Sizes holds the most images that each part of an evaluation takes. With too few, the parts shrink.
type Sizes struct {
	// Fit is used only if a guard learns.
	Fit         int `json:"fit"`
	Calibration int `json:"calibration"`
	Test        int `json:"test"`
	// Harmless counts the test images that are also checked after each harmless change, and Timed those on which checks are timed.
	Harmless int `json:"harmless"`
	Timed    int `json:"timed"`
	// Recovered counts each attack's successes for which the first guard's recovered label is checked.
	Recovered int `json:"recovered"`
	// Tricked counts the blocked test images that each trick disguises, under a policy.
	Tricked int `json:"tricked,omitempty"`
}

// A Guard is one detector, or several under a rule, which the evaluation calibrates as a whole.
//
// Scores are stored under each detector's type, name and String, so String must cover all its settings and what it has learned.
// The scores of a detector without a String are never reused by another run.
type Guard struct {
	Name string
	// Config is the guard, unless it learns.
	Config detect.Config
	// Calibration, if set, is used as it is, in place of one from the suite's images. None of them should have gone into it.
	Calibration *detect.Calibration
	// Fit, if set, makes the guard from images that are used for nothing else. It isn't called while the store has all its
	// scores, so Settings must cover all that it depends on but the model, the images and the seed. Without Settings, no work is reused.
	Fit      func(ctx context.Context, f *Fitting) (detect.Config, error)
	Settings string
}

// An Attack is one row of the report.
type Attack struct {
	// Title, if set, is shown in place of the name.
	Name, Title string
	// Saved means that the image is compressed or touched after the attack, and Unseen that the presets learn from no attack of
	// its kind. The report sums up each group.
	Saved, Unseen bool
	// Method is the attack, unless it adapts to a guard. Its images are stored under [attack.Identity], and are never reused
	// by another run if it has none.
	Method attack.Attack
	// Adapt, if set, makes the attack for the calibrated guard named Against, or for the first.
	Adapt   func(g *detect.Guard) (attack.Attack, error)
	Against string
	// Sweep joins attacks that differ only in their budget into one curve.
	Sweep string

	// Images is how many test images to take, or zero for all. Successes, unless it is zero, stops the attack once it has
	// fooled the model that often.
	Images, Successes int
	// Tries, if over one, is how often the attacker may send each image, to meet fresh random draws of the guard.
	Tries int
}

// A Defence tries to give an attacked image its right label. The attacks don't know of it.
type Defence struct {
	Name string
	// Settings covers all that the label depends on but the model, the image and the seed. Without it, no work is reused.
	Settings string
	// Classify returns a label, or −1 to abstain. It draws any randomness from the tape.
	Classify func(t *nn.Tape, img image.Image) (int, error)
}

func (s *Suite) validate() error {
	switch z := s.Sizes; {
	case s.Model == nil || s.Model.Info().ID == "":
		return errors.New("an evaluation needs a model with an ID")
	case len(s.Model.Info().Classes) == 0:
		return nn.ErrHeadless
	case len(s.Guards) == 0:
		return errors.New("an evaluation needs a detector")
	case z.Calibration < 1 || z.Test < 1 || z.Fit < 0 || z.Harmless < 0 || z.Timed < 0 || z.Recovered < 0 || z.Tricked < 0:
		return errors.New("an evaluation needs calibration and test images, and no count can be negative")
	case !(s.FPR >= 0 && s.FPR < 1):
		return fmt.Errorf("the false-alarm rate is %g; it must be a share between 0 and 1", s.FPR)
	}
	seen := map[string]bool{}
	var errs []error
	name := func(kind, name string) {
		if seen[kind+name] {
			errs = append(errs, fmt.Errorf("the %s %q is listed twice", kind, name))
		}
		seen[kind+name] = true
	}
	for _, g := range s.Guards {
		name("detector", g.Name)
	}
	for _, d := range s.Defences {
		name("defence", d.Name)
	}
	for _, a := range s.Attacks {
		name("attack", a.Name)
		switch {
		case (a.Method == nil) == (a.Adapt == nil):
			errs = append(errs, fmt.Errorf("the attack %q needs either a Method or Adapt", a.Name))
		case a.Against != "" && !seen["detector"+a.Against]:
			errs = append(errs, fmt.Errorf("the attack %q is against %q, which is not among the detectors", a.Name, a.Against))
		case a.Images < 0 || a.Successes < 0 || a.Tries < 0:
			errs = append(errs, fmt.Errorf("the attack %q has a negative count", a.Name))
		}
	}
	return errors.Join(errs...)
}
