package detect_test

import (
	"errors"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/internal/testmodel"
)

func TestARankingJudgesAsItsGuardDoes(t *testing.T) {
	config, err := detect.DefaultRegrid().Config(testmodel.NewViT())
	if err != nil {
		t.Fatal(err)
	}
	random, clean := rand.New(rand.NewPCG(1, 1)), make([][]float32, 30)
	for i := range clean {
		clean[i] = []float32{float32(2*random.NormFloat64() - 4), float32(2*random.NormFloat64() - 4)}
	}
	for _, config.Rule = range []detect.Rule{detect.Sum, detect.Any, detect.Vote(2)} {
		ranking, err := detect.NewRanking(config.Rule, clean)
		if err != nil {
			t.Fatal(err)
		}
		calibration, err := ranking.Calibration(config)
		if err != nil {
			t.Fatal(err)
		}
		guard, err := detect.New(config, calibration, detect.Options{FPR: 0.5})
		if err != nil {
			t.Fatal(err)
		}
		var lastP, lastSuspicion float64
		for i, img := range testmodel.Images(12, 1) {
			v, err := guard.Check(t.Context(), img)
			if err != nil {
				t.Fatal(err)
			}
			row := []float32{float32(v.Scores[config.Detectors[0].Name()]), float32(v.Scores[config.Detectors[1].Name()])}
			suspicion := ranking.Suspicion(row)
			if ranking.Flags(row, 0.5) != v.Flagged || i > 0 && v.PValue != lastP && (v.PValue < lastP) != (suspicion > lastSuspicion) {
				t.Errorf("%v: the verdict is %+v, and the suspicion %g after %g at p = %g", config.Rule, v, suspicion, lastSuspicion, lastP)
			}
			lastP, lastSuspicion = v.PValue, suspicion
		}
		if ranking.Suspicion([]float32{9, 9}) <= ranking.Suspicion([]float32{8, 8}) {
			t.Errorf("%v: suspicion stops rising past the clean images", config.Rule)
		}
	}
	ranking, _ := detect.NewRanking(detect.Sum, clean)
	if _, err := ranking.Calibration(config); !errors.Is(err, detect.ErrMismatch) {
		t.Errorf("scores under another rule: got %v", err)
	}
	for _, bad := range [][][]float32{nil, {{}}, {{1, 2}, {1}}, {{float32(math.NaN())}}} {
		if _, err := detect.NewRanking(detect.Any, bad); err == nil {
			t.Errorf("took %v", bad)
		}
	}
}
