package outside

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/vitshield/vitshield"
	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/vitshieldtest"
)

// glare is a method of the user's own, and its one detector.
type glare struct{ Gain float32 }

func (glare) Kind() string { return "glare" }
func (glare) Name() string { return "glare" }

func (g glare) Build(m detect.Models) (detect.Config, error) {
	return detect.Config{Model: m.Classifier, Detectors: []detect.Detector{g}}, nil
}

func (g glare) Score(e *detect.Evidence) nn.Tensor {
	return e.Tape.Scale(e.Tape.Mean(e.Input.Reshape(len(e.Input.Data)), 0), g.Gain)
}

func TestACustomDetectorSurvivesPackAndOpen(t *testing.T) {
	preset, models := detect.Preset{Name: "mine", Method: glare{Gain: 3}}, detect.Models{Classifier: vitshieldtest.Model()}
	calibration, err := preset.Calibrate(t.Context(), models, vitshieldtest.Clean(99), detect.CalibrateOptions{})
	vitshieldtest.Check(t, err)
	file, dir := filepath.Join(t.TempDir(), "calibration.json"), t.TempDir()
	vitshieldtest.Check(t, calibration.Save(file))

	// These two calls are all that "vitshield pack" does, and neither knows the method.
	options := vitshield.Options{Model: vitshieldtest.ModelFolder(t), Calibration: file, Precision: nn.F32}
	bundle, err := vitshield.LoadBundle(t.Context(), options)
	vitshieldtest.Check(t, err)
	vitshieldtest.Check(t, bundle.Save(dir))

	if _, err := detect.Open(os.DirFS(dir)); !errors.Is(err, detect.ErrUnknownMethod) {
		t.Errorf("without its method the bundle gave %v", err)
	}
	opened, err := detect.Open(os.DirFS(dir), glare{})
	vitshieldtest.Check(t, err)
	original, err := calibration.Guard(models, detect.Options{})
	vitshieldtest.Check(t, err)
	for _, img := range vitshieldtest.Images(3, 2) {
		want, wantErr := original.Check(t.Context(), img)
		got, gotErr := opened.Check(t.Context(), img)
		vitshieldtest.Check(t, errors.Join(wantErr, gotErr))
		if !reflect.DeepEqual(got, want) || got.Scores["glare"] == 0 {
			t.Errorf("the bundle's verdict is %+v, not %+v", got, want)
		}
	}
}
