package robustness

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/pixels"
	"github.com/vitshield/vitshield/vitshieldtest"
)

// tinyModelAndPhotos stands in for a real model and its test set. The model is untrained, so its own answers serve as the labels.
func tinyModelAndPhotos(t *testing.T) (checkpoint, photos string) {
	model, images, labels := vitshieldtest.Model(), vitshieldtest.Images(20, 1), []byte("file,label\n")
	for i, img := range images {
		answer, err := nn.Classify(nn.NewTape(t.Context()), model, img)
		vitshieldtest.Check(t, err)
		labels = fmt.Appendf(labels, "%03d.png,%d\n", i, answer.Label)
	}
	photos = vitshieldtest.Folder(t, images)
	vitshieldtest.Check(t, os.WriteFile(filepath.Join(photos, "labels.csv"), labels, 0o666))
	return vitshieldtest.ModelFolder(t), photos
}

// sharpened is the model with a filter in front that multiplies fine detail, and so any perturbation.
type sharpened struct{ nn.Model }

func (m sharpened) Forward(t *nn.Tape, x nn.Tensor, p nn.Probe) nn.Tensor {
	blurred := t.Preprocess(t.Preprocess(x, pixels.Preprocess{Width: 24, Height: 24}), m.Info().Preprocess)
	return m.Model.Forward(t, t.Add(x, t.Scale(t.Sub(x, blurred), 8)), p)
}

func TestADropThatCleanAccuracyHidesIsCaught(t *testing.T) {
	_, photos := tinyModelAndPhotos(t)
	a, err := measure(t.Context(), sharpened{vitshieldtest.Model()}, photos)
	vitshieldtest.Check(t, err)
	t.Log(a)
	if a.clean < a.images*9/10 || !a.tooLow() {
		t.Error("want nine in ten right, and too few under attack")
	}
}
