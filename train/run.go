package train

import (
	"context"
	"image"
	"os"
	"path/filepath"

	"github.com/vitshield/vitshield/attack"
	"github.com/vitshield/vitshield/internal/atomicfile"
	"github.com/vitshield/vitshield/internal/work"
	"github.com/vitshield/vitshield/mae"
	"github.com/vitshield/vitshield/models"
	"github.com/vitshield/vitshield/nn"
)

// A Run is a whole job: it trains, tests the result, and writes it to Out, whole or not at all. Until then it keeps its
// progress in Out.state and Out.work, so that the same Run goes on from where it was stopped.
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
	Copies     int    `json:"copies"`
}

// A ClassifierReport holds shares of the test images.
type ClassifierReport struct {
	Report
	Classes int `json:"classes"`
	Score
	// ByClass has the classes that have test images.
	ByClass []ClassScore `json:"by_class"`
}

// An MAEReport holds the mean squared error of the hidden patches of the test images, before and after training.
type MAEReport struct {
	Report
	Before float64 `json:"loss_before"`
	Loss   float64 `json:"loss"`
}

// A Trainer is [Head] or [Classifier].
type Trainer func(context.Context, nn.Model, Data, Options) (Model, error)

// Classifier trains a classifier from start, and tests it at the precision of the options.
func (r Run) Classifier(ctx context.Context, start nn.Model, trainer Trainer) (report ClassifierReport, err error) {
	if err := r.begin(atomicfile.CheckDir); err != nil {
		return report, err
	}
	m, err := trainer(ctx, start, r.Data, r.Options)
	if err != nil {
		return report, err
	}
	served, err := models.Copy(ctx, m, nil, nn.LoadOptions{Precision: r.Options.Precision})
	if err != nil {
		return report, err
	}
	outcomes, err := examine(ctx, served, r.Data.Test, r.Options)
	if err != nil {
		return report, err
	}
	classes, attacked := r.Data.Classes, r.Options.Eps > 0
	report = ClassifierReport{r.report(), len(classes), scoreOf(outcomes, attacked), nil}
	report.ByClass = scoresByClass(outcomes, classes, attacked)
	return report, r.end(atomicfile.WriteDir(r.Out, m.Save))
}

// MAE trains a masked autoencoder from start.
func (r Run) MAE(ctx context.Context, start *mae.Model) (report MAEReport, err error) {
	report.Report = r.report()
	if err := r.begin(atomicfile.CheckDir); err != nil {
		return report, err
	}
	m, err := MAE(ctx, start, r.Data, r.Options)
	if err != nil {
		return report, err
	}
	if report.Before, err = meanLoss(ctx, start, r.Data.Test, r.Options); err != nil {
		return report, err
	}
	if report.Loss, err = meanLoss(ctx, m, r.Data.Test, r.Options); err != nil {
		return report, err
	}
	return report, r.end(atomicfile.WriteDir(r.Out, m.Save))
}

// Refiner trains the modules of the Token Refinement attack for a surrogate. It needs neither labels nor test images.
func (r Run) Refiner(ctx context.Context, surrogate nn.Model) error {
	if err := r.begin(atomicfile.Check); err != nil {
		return err
	}
	data, err := r.Data.fingerprint(ctx, r.Options.Pass)
	if err != nil {
		return err
	}
	r.Options.Data += " " + data
	samples := r.Data.Train
	if err := checkNumbering(ctx, surrogate, samples, r.Options); err != nil {
		return err
	}
	refiner, err := attack.TrainRefiner(ctx, surrogate, len(samples), func(i int) (image.Image, int, error) {
		img, err := samples[i].Open()
		return img, samples[i].Label, err
	}, r.Options.FitOptions)
	if err != nil {
		return err
	}
	return r.end(atomicfile.Write(r.Out, refiner.Save))
}

// Started reports whether an earlier attempt left progress to go on from.
func (r Run) Started() bool {
	_, err := os.Stat(r.state())
	return err == nil || work.Beside(r.Out).Started()
}

func (r Run) state() string {
	out, _ := filepath.Abs(r.Out) // without a working folder, the check of Out fails first
	return out + ".state"
}

func (r Run) report() Report {
	return Report{r.Out, len(r.Data.Train), len(r.Data.Test), r.Data.SetAside, r.Data.Copies}
}

// begin checks the output, and has the progress kept beside it.
func (r *Run) begin(check func(out string) error) error {
	r.Options.State = r.state()
	r.Options.Work = string(work.Beside(r.Out))
	return check(r.Out)
}

// end removes the progress, if the output was written.
func (r Run) end(writing error) error {
	if writing == nil {
		_ = os.Remove(r.Options.State) // one that stays does no harm
		work.Folder(r.Options.Work).Remove()
	}
	return writing
}
