// Package robustness is a test that fails when a model has become easier to attack. Copy it, and point it at your own model:
//
//	go test ./examples/robustness -v -run TestRobustness -args -model "$PWD/my-model" -photos "$PWD/labelled-photos" -floor 0.4
package robustness

import (
	"context"
	"flag"
	"fmt"
	"os"
	"testing"

	"github.com/vitshield/vitshield/attack"
	"github.com/vitshield/vitshield/dataset"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/vit"
)

var (
	checkpoint = flag.String("model", "", "a checkpoint `folder` (default a tiny model)")
	photos     = flag.String("photos", "", "a `folder` with a labels.csv or class folders (default the tiny model's)")
	levels     = flag.Int("levels", 1, "the attack's budget, in 255ths")
	floor      = flag.Float64("floor", 0.15, "the lowest accuracy under attack that passes; set it a little under today's")
)

func TestRobustness(t *testing.T) {
	if *checkpoint == "" && *photos == "" {
		*checkpoint, *photos = tinyModelAndPhotos(t)
		defer func() { *checkpoint, *photos = "", "" }()
	}
	// In f32 the result depends least on the CPU.
	model, err := vit.Load(t.Context(), os.DirFS(*checkpoint), nn.LoadOptions{Precision: nn.F32})
	if err != nil {
		t.Fatal(err)
	}
	a, err := measure(t.Context(), model, *photos)
	if err != nil {
		t.Fatal(err) // such as a gradient of zero, which must not pass for robustness
	}
	t.Log(a)
	if a.tooLow() {
		t.Errorf("the accuracy under attack is below %g", *floor)
	}
}

// accuracy counts right answers. It takes true labels, or a model that ignored its input would be perfectly robust.
type accuracy struct{ images, clean, attacked int }

func (a accuracy) tooLow() bool { return float64(a.attacked) < *floor*float64(a.images) }

func (a accuracy) String() string {
	return fmt.Sprintf("of %d images, %d are right, and %d still are under attack", a.images, a.clean, a.attacked)
}

// measure gives an upper bound on the accuracy under attack: a stronger attack may find more.
func measure(ctx context.Context, model nn.Model, folder string) (a accuracy, _ error) {
	tape, apgd := nn.NewTape(ctx), attack.NewAPGD(float32(*levels)/255)
	apgd.Steps = 20
	for sample, err := range dataset.Walk([]string{folder}, dataset.Options{Labels: true, Classes: model.Info().Classes}) {
		if err != nil {
			return a, err
		}
		if sample.Label < 0 {
			return a, fmt.Errorf("%s has no label", sample.Path)
		}
		img, err := sample.Open()
		if err != nil {
			return a, err
		}
		tape.Seed(nn.SeedFor(1, sample.Name))
		r, err := attack.Run(tape, apgd, model, img, sample.Label, attack.AtInput)
		if err != nil {
			return a, fmt.Errorf("%s: %w", sample.Path, err)
		}
		if a.images++; !r.AlreadyWrong {
			if a.clean++; !r.Success {
				a.attacked++
			}
		}
	}
	return a, nil
}
