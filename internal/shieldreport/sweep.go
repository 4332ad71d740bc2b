package shieldreport

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/vitshield/vitshield/internal/atomicfile"
	"github.com/vitshield/vitshield/internal/plot"
	"github.com/vitshield/vitshield/neuroshield"
)

// BestShield is the name of the best trial's shield in a sweep's folder.
const BestShield = "best.shield"

// Sweep writes sweep.csv, sweep.png and, if there is a best trial, its shield into a new folder.
func Sweep(out string, r *neuroshield.SweepResult) error {
	return atomicfile.WriteDir(out, func(dir string) error { return fillSweep(dir, r) })
}

func fillSweep(dir string, r *neuroshield.SweepResult) error {
	rows := table{{"ablation", "first_layer", "last_layer", "pairs", "percent", "alpha", "density", "held_out", "clean", "attacked", "best"}}
	rows.add("none", nil, nil, nil, nil, nil, 0, r.Bare.Pairs, r.Bare.Clean, r.Bare.Attacked, false)
	for i, t := range r.Trials {
		rows.add(t.Ablation, slices.Min(t.Layers), slices.Max(t.Layers), t.Pairs, t.Percent, t.Alpha, t.Shield.Density(),
			t.Accuracy.Pairs, t.Accuracy.Clean, t.Accuracy.Attacked, r.Best == &r.Trials[i])
	}
	figure := plot.Figure{
		sweepPanels(r, "attacked", func(a neuroshield.Accuracy) float64 { return a.Attacked }),
		sweepPanels(r, "clean", func(a neuroshield.Accuracy) float64 { return a.Clean }),
	}
	err := errors.Join(rows.save(dir, "sweep"), saveFigure(dir, "sweep", figure))
	if err == nil && r.Best != nil {
		err = r.Best.Shield.Save(filepath.Join(dir, BestShield))
	}
	return err
}

// sweepPanels charts one side's accuracy against the layers, the number of pairs and α.
func sweepPanels(r *neuroshield.SweepResult, side string, of func(neuroshield.Accuracy) float64) []plot.Panel {
	base, y := r.Base, fmt.Sprintf("%% right of %d %s images", r.Bare.Pairs, side)
	layers := plot.Lines{Title: fmt.Sprintf("%d pairs, p = %g%%, α = %g", base.Pairs, base.Percent, base.Alpha), X: "layers shielded", Y: y, High: 100}
	for _, ablation := range []string{neuroshield.Front, neuroshield.Back} {
		name := "from the " + ablation
		layers.Add(name, 0, of(r.Bare))
		for _, t := range r.Trials {
			if t.Ablation == ablation {
				layers.Add(name, float64(len(t.Layers)), of(t.Accuracy))
			}
		}
		layers.Add(name, float64(len(base.Layers)), of(base.Accuracy))
	}
	pairs := plot.Lines{Title: fmt.Sprintf("α = %g", base.Alpha), X: "pairs", Y: y, High: 100}
	alphas := plot.Lines{Title: fmt.Sprintf("%d pairs", base.Pairs), X: "α", Y: y, High: 100}
	for _, t := range r.Trials {
		name := fmt.Sprintf("p = %g%%", t.Percent)
		if t.Ablation == neuroshield.Grid && t.Alpha == base.Alpha {
			pairs.Add(name, float64(t.Pairs), of(t.Accuracy))
		}
		if t.Ablation == neuroshield.Grid && t.Pairs == base.Pairs {
			alphas.Add(name, float64(t.Alpha), of(t.Accuracy))
		}
	}
	return []plot.Panel{layers, pairs, alphas}
}
