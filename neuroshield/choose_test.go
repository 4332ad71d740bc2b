package neuroshield

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/vitshield/vitshield/attack"
	"github.com/vitshield/vitshield/internal/batch"
	"github.com/vitshield/vitshield/internal/testmodel"
	"github.com/vitshield/vitshield/models"
	"github.com/vitshield/vitshield/nn"
)

// sheetOf makes marks for a hundred pairs. The bare model is right on the first 90 clean images and no attacked one.
// Each other model loses some clean images, gains some, and is right on some attacked ones.
func sheetOf(models ...[3]int) (s markSheet) {
	for pair := range 100 {
		marks := []mark{{Clean: pair < 90}}
		for _, m := range models {
			marks = append(marks, mark{pair >= m[0] && pair < 90+m[1], pair < m[2]})
		}
		s = append(s, marks)
	}
	return s
}

func TestStrongestKeepsToTheLimit(t *testing.T) {
	ladders := [][]Options{make([]Options, 2), make([]Options, 1)}
	for name, c := range map[string]struct {
		sheet markSheet
		want  int
	}{
		"the most accurate within it":    {sheetOf([3]int{1, 0, 20}, [3]int{3, 0, 40}, [3]int{4, 0, 60}), 2},
		"no harsher than one that fails": {sheetOf([3]int{4, 0, 20}, [3]int{0, 0, 40}, [3]int{0, 0, 10}), 3},
		"lucky gains don't pay":          {sheetOf([3]int{0, 0, 20}, [3]int{9, 9, 40}, [3]int{0, 0, 0}), 1},
		"one image is no help":           {sheetOf([3]int{0, 0, 1}, [3]int{0, 0, 0}, [3]int{40, 0, 50}), 0},
	} {
		wantClose(t, name, c.want, c.sheet.strongest(ladders, 3), 0)
	}
}

// attackedPairs barely fool the tiny model, so that a shield can win some back.
func attackedPairs(t *testing.T, m nn.Model, n int) (pairs []Pair) {
	tape := nn.NewTape(t.Context())
	for _, img := range testmodel.Images(n, 1) {
		pair, err := MakePair(tape, attack.NewPGD(3.0/255), m, img, -1, attack.AtInput)
		noError(t, err)
		pairs = append(pairs, pair)
	}
	return pairs
}

func TestFitChoosesWithinTheLimitByDefault(t *testing.T) {
	m := testmodel.NewViT()
	pairs := attackedPairs(t, m, 60)
	var halves [2][]Pair
	for i, pair := range pairs {
		halves[i%2] = append(halves[i%2], pair)
	}
	var log strings.Builder
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(&log, nil)))
	o := DefaultOptions()
	o.Percent = 20
	for _, o.MaxLoss = range []float64{100, 0} {
		c, err := Choose(t.Context(), m, batch.Of(halves[0]), batch.Of(halves[1]), o)
		noError(t, err)
		s, err := Fit(t.Context(), m, batch.Of(pairs), o)
		noError(t, err)
		bare, shielded, err := Evaluate(t.Context(), m, batch.Of(halves[1]), s)
		noError(t, err)
		wantClose(t, "Fit beside Choose", []any{c.Shield.String(), *c.Bare, *c.Shielded}, []any{s.String(), bare, shielded[0]}, 0)
		none := o.MaxLoss == 0
		said := strings.Contains(log.String(), "no shield helps")
		helps := c.Shielded.Attacked > bare.Attacked
		if c.NoneHelps != none || said != none || helps == none || (s.Density() == 0) != none {
			t.Errorf("within %v points: %+v, with %+v beside %+v; the log has %q", o.MaxLoss, c, c.Shielded, bare, &log)
		}
	}
	_, err := Fit(t.Context(), m, pairsFrom(0, 1), o)
	wantError(t, err, "held out")
}

func TestOtherArchitectures(t *testing.T) {
	for name, refusal := range map[string]string{"siglip": "", "timm-registers": "", "vit-one-logit": "", "swin": "NeuroShield needs"} {
		m, err := models.Load(t.Context(), testmodel.Fixture(name), nn.LoadOptions{})
		noError(t, err)
		_, choosing := Choose(t.Context(), m, pairsFrom(0, 2), pairsFrom(2, 1), DefaultOptions())
		_, analysing := Analyze(t.Context(), m, pairsFrom(0, 1), DefaultAnalyzeOptions())
		for _, err := range []error{choosing, analysing} {
			if refusal == "" {
				noError(t, err)
			} else {
				wantError(t, err, refusal)
			}
		}
	}
}
