package train

import (
	"context"
	"image"
	"os"
	"path/filepath"

	"github.com/vitshield/vitshield/attack"
	"github.com/vitshield/vitshield/internal/atomicfile"
	"github.com/vitshield/vitshield/mae"
	"github.com/vitshield/vitshield/models"
	"github.com/vitshield/vitshield/nn"
)

// A Run is a whole job: it trains, tests the result, and writes it to Out, whole or not at all. It keeps its progress
// beside Out until then, so that the same Run goes on from where it was stopped.
type Run struct {
	// Out is a new or empty folder, or for Refiner a file.
	Out     string
	Data    Data
	Options Options
}

// A Report says what a Run wrote, and from which images.
type Report struct {
	Out        string `json:"out"`
	Images     int    `json:"images"`
	TestImages int    `json:"test_images"`
	SetAside   bool   `json:"set_aside"`
}

// A ClassifierReport holds shares of the test images.
type ClassifierReport struct {
	Report
	Classes  int     `json:"classes"`
	Accuracy float64 `json:"accuracy"`
	// Attacked is the accuracy under PGD, after adversarial training.
	Attacked *float64 `json:"adversarial_accuracy,omitempty"`
}

// An MAEReport holds the [Loss] on the test images, before and after training.
type MAEReport struct {
	Report
	Before float64 `json:"loss_before"`
	Loss   float64 `json:"loss"`
}

// A Trainer is [Head] or [Classifier].
type Trainer func(context.Context, nn.Model, Data, Options) (Model, error)

// Classifier trains a classifier from start, and tests it at the precision of the options.
func (r Run) Classifier(ctx context.Context, start nn.Model, trainer Trainer) (ClassifierReport, error) {
	report := ClassifierReport{Report: r.report(), Classes: len(r.Data.Classes)}
	err := r.fill(func(dir string, o Options) error {
		m, err := trainer(ctx, start, r.Data, o)
		if err != nil {
			return err
		}
		served, err := models.Copy(ctx, m, nil, nn.LoadOptions{Precision: o.Precision})
		if err != nil {
			return err
		}
		clean, attacked, err := Accuracy(ctx, served, r.Data.Test, o.Eps, o.Pass)
		if err != nil {
			return err
		}
		report.Accuracy = clean
		if o.Eps > 0 {
			report.Attacked = &attacked
		}
		return m.Save(dir)
	})
	return report, err
}

// MAE trains a masked autoencoder from start.
func (r Run) MAE(ctx context.Context, start *mae.Model) (MAEReport, error) {
	report := MAEReport{Report: r.report()}
	err := r.fill(func(dir string, o Options) error {
		m, err := MAE(ctx, start, r.Data, o)
		if err != nil {
			return err
		}
		if report.Before, err = r.testLoss(ctx, start); err != nil {
			return err
		}
		if report.Loss, err = r.testLoss(ctx, m); err != nil {
			return err
		}
		return m.Save(dir)
	})
	return report, err
}

func (r Run) testLoss(ctx context.Context, m *mae.Model) (float64, error) {
	served, err := mae.New(ctx, m.Config(), m.Params(), nn.LoadOptions{Precision: r.Options.Precision})
	if err != nil {
		return 0, err
	}
	return Loss(ctx, served, r.Data.Test, r.Options.MaskRatio, r.Options.Pass)
}

// Refiner trains the modules of the Token Refinement attack for a surrogate. It needs neither labels nor test images.
func (r Run) Refiner(ctx context.Context, surrogate nn.Model) error {
	samples := r.Data.Train
	refiner, err := attack.TrainRefiner(ctx, surrogate, len(samples), func(i int) (image.Image, int, error) {
		img, err := samples[i].Open()
		return img, samples[i].Label, err
	}, r.Options.FitOptions)
	if err != nil {
		return err
	}
	return atomicfile.Write(r.Out, refiner.Save)
}

// State returns the file in which the weights and the optimiser's state are kept.
func (r Run) State() string {
	out, _ := filepath.Abs(r.Out) // without a working folder, the check of Out fails first
	return out + ".state"
}

func (r Run) report() Report {
	return Report{r.Out, len(r.Data.Train), len(r.Data.Test), r.Data.SetAside}
}

// fill has job fill the output folder, which is checked first.
func (r Run) fill(job func(dir string, o Options) error) error {
	r.Options.State = r.State()
	if err := atomicfile.WriteDir(r.Out, func(dir string) error { return job(dir, r.Options) }); err != nil {
		return err
	}
	_ = os.Remove(r.Options.State) // a short run has none
	return nil
}
