package shieldreport

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/vitshield/vitshield/internal/atomicfile"
	"github.com/vitshield/vitshield/internal/plot"
	"github.com/vitshield/vitshield/neuroshield"
	"github.com/vitshield/vitshield/nn"
)

// Analysis writes cls, tokens and neurons into a folder, each as .csv and .png.
func Analysis(out string, a *neuroshield.Analysis) error {
	return atomicfile.WriteDir(out, func(dir string) error { return fillAnalysis(dir, a) })
}

func fillAnalysis(dir string, a *neuroshield.Analysis) error {
	return errors.Join(writeCLS(dir, a), writeTokens(dir, a), writeNeurons(dir, a))
}

func writeCLS(dir string, a *neuroshield.Analysis) error {
	rows := table{{"layer", "input_perturbed", "target_perturbed", "input_target"}}
	chart := plot.Lines{Title: fmt.Sprintf("Class token, %d pairs", a.Pairs), X: "layer", Y: "mean cosine", High: 1}
	for _, s := range a.CLS {
		chart.Add("input, perturbed", float64(s.Layer), s.InputPerturbed)
		if a.Targets == 0 {
			rows.add(s.Layer, s.InputPerturbed, nil, nil)
			continue
		}
		rows.add(s.Layer, s.InputPerturbed, s.TargetPerturbed, s.InputTarget)
		chart.Add("target, perturbed", float64(s.Layer), s.TargetPerturbed)
		chart.Add("input, target", float64(s.Layer), s.InputTarget)
	}
	return errors.Join(rows.save(dir, "cls"), saveFigure(dir, "cls", plot.Figure{{chart}}))
}

func writeTokens(dir string, a *neuroshield.Analysis) error {
	rows := table{{"site", "layer", "cosine_from", "cosine_to", "share"}}
	var panels []plot.Panel
	for _, kind := range []nn.Kind{nn.Proj, nn.FC2, nn.Block} {
		heat := plot.HeatMap{Title: kind.String() + ": % of patch tokens", X: "layer", Y: "cosine of clean and perturbed", Rows: []string{"< 0"}}
		if kind == nn.Block {
			heat.Title = "residual sum: % of patch tokens"
		}
		for _, s := range a.Tokens {
			if s.Kind != kind {
				continue
			}
			column := make([]float64, len(s.Shares))
			for bin, share := range s.Shares {
				from, to := float64(bin-1)/10, float64(bin)/10
				if bin == 0 {
					from = -1
				} else if len(heat.Rows) == bin {
					heat.Rows = append(heat.Rows, fmt.Sprintf("%.1f–%.1f", from, to))
				}
				rows.add(kind, s.Layer, from, to, share)
				column[bin] = 100 * share
			}
			heat.Columns, heat.Percent = append(heat.Columns, strconv.Itoa(s.Layer)), append(heat.Percent, column)
		}
		panels = append(panels, heat)
	}
	return errors.Join(rows.save(dir, "tokens"), saveFigure(dir, "tokens", plot.Figure{panels}))
}

func writeNeurons(dir string, a *neuroshield.Analysis) error {
	rows, charts := table{{"site", "layer", "percent", "share"}}, map[nn.Kind]*plot.Lines{}
	for _, s := range a.Neurons {
		if charts[s.Kind] == nil {
			charts[s.Kind] = &plot.Lines{Title: s.Kind.String(), X: "layer", Y: "% of picks that are adversarial", High: 100}
		}
		rows.add(s.Kind, s.Layer, s.Percent, s.Share)
		charts[s.Kind].Add(fmt.Sprintf("p = %g%%", s.Percent), float64(s.Layer), 100*s.Share)
	}
	figure := plot.Figure{{charts[nn.QKV], charts[nn.Proj]}, {charts[nn.FC1], charts[nn.FC2]}}
	return errors.Join(rows.save(dir, "neurons"), saveFigure(dir, "neurons", figure))
}
