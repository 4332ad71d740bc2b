package models_test

import (
	"encoding/csv"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/vitshield/vitshield/internal/testmodel"
	"github.com/vitshield/vitshield/models"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/pixels"
	"github.com/vitshield/vitshield/weights"
)

// Package vit compares its own models, attention included.
func TestStagedModelsMatchTheirLibraries(t *testing.T) {
	testmodel.EachReference(t, slices.Concat(testmodel.Staged, testmodel.RealStaged), func(t *testing.T, r testmodel.Reference) {
		m, tape := testmodel.Load(t, models.Load, r.Checkpoint, nn.F32), nn.NewTape(t.Context())
		x := testmodel.Pictures(tape, m.Info().Preprocess)
		r.Check(t, "output", m.Forward(tape, x.Detach(), nn.Probe{}))
		y := m.Forward(tape, x, nn.Probe{})
		r.Check(t, "output", y)
		r.Check(t, "gradient", testmodel.Gradient(t, tape, y, x))
	})
}

// Each of these folders once gave another answer than its library, whose own is in expected.csv.
func TestAnswersAreTheLibrarysOrRefused(t *testing.T) {
	refusals := map[string]string{"regression": `problem_type "regression"`, "do-pad": "do_pad", "subclass": `"MeanViT"`}
	text, err := os.ReadFile("testdata/expected.csv")
	rows, csvErr := csv.NewReader(strings.NewReader(string(text))).ReadAll()
	img, imgErr := pixels.Open("testdata/a.png")
	if err := errors.Join(err, csvErr, imgErr); err != nil {
		t.Fatal(err)
	}
	for _, row := range rows[1:] {
		t.Run(row[0], func(t *testing.T) {
			m, err := models.Load(t.Context(), os.DirFS("testdata/"+row[0]), nn.LoadOptions{Precision: nn.F32})
			if cause := refusals[row[0]]; cause != "" && strings.Contains(fmt.Sprint(err), cause) {
				return
			}
			if err != nil {
				t.Fatal(err)
			}
			top, err := nn.ClassifyTop(nn.NewTape(t.Context()), m, img, 2)
			if err != nil {
				t.Fatal(err)
			}
			if row[0] == "one-logit" && top[0].Name == "not nsfw" {
				top = top[1:]
			}
			want, _ := strconv.ParseFloat(row[3], 64)
			if strconv.Itoa(top[0].Label) != row[1] || top[0].Name != row[2] || math.Abs(top[0].Confidence-want) > 5e-4 {
				t.Errorf("got %v, want %v", top, row)
			}
		})
	}
}

func TestMultiLabelHeadsGiveSigmoids(t *testing.T) {
	m := testmodel.Load(t, models.Load, testmodel.Fixture("vit-multi-label"), nn.F32)
	logits, _ := answer(t, m)
	got, err := m.Info().Predict(logits.Item(0))
	want := 1 / (1 + math.Exp(-float64(slices.Max(logits.Item(0)))))
	if err != nil || math.Abs(got.Confidence-want) > 1e-9 {
		t.Errorf("got %v, %v; want a confidence of %g", got, err, want)
	}
}

// TestPhotographs is run by "scripts/fixtures/models.py photos", which supplies the libraries' logits.
func TestPhotographs(t *testing.T) {
	dir := os.Getenv("VITSHIELD_TEST_LOGITS")
	if dir == "" {
		t.Skip("run by scripts/fixtures/models.py")
	}
	file, err := weights.OpenFile(os.DirFS(dir), "logits.safetensors")
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	paths, tape := strings.Split(file.Metadata()["paths"], "\n"), nn.NewTape(t.Context())
	for _, name := range file.Names() {
		m, gap := testmodel.Load(t, models.Load, testmodel.Real(t, name), nn.F32), 0.0
		shape, _ := file.Shape(name)
		want := make([]float32, shape[1])
		for i, path := range paths {
			img, err := pixels.Open(path)
			if err = errors.Join(err, file.Read(name, i*len(want), want)); err != nil {
				t.Fatal(err)
			}
			tape.Reset(t.Context())
			for class, z := range m.Forward(tape, tape.Input(img, m.Info().Preprocess), nn.Probe{}).Data {
				gap = max(gap, math.Abs(float64(z-want[class])))
			}
		}
		if t.Logf("%s: largest difference %.2g on %d photographs", name, gap, len(paths)); !(gap < 1e-3) {
			t.Fail()
		}
	}
}
