package report

import (
	"cmp"
	"fmt"
	"html/template"
	"slices"

	"github.com/vitshield/vitshield/eval"
	"github.com/vitshield/vitshield/internal/plot"
)

// A chart is an SVG file in an img element, where a browser runs nothing that it holds.
type chart struct {
	Title string
	URL   template.URL
}

// curvesPerChart is as many as colours can tell apart.
const curvesPerChart = 7

func draw(all []plot.Lines) (charts []chart, _ error) {
	for _, whole := range all {
		for some := range slices.Chunk(whole.Series, curvesPerChart) {
			part := whole
			part.Series, part.Title = some, ""
			url, err := dataURL("image/svg+xml", plot.Figure{{part}}.SVG)
			if err != nil {
				return nil, fmt.Errorf("the chart %s: %w", whole.Title, err)
			}
			charts = append(charts, chart{whole.Title, url})
		}
	}
	return charts, nil
}

// rocCharts returns, for each attack, a curve for each detector.
func rocCharts(r *eval.Results) ([]chart, error) {
	var all []plot.Lines
	for _, a := range r.Attacks {
		lines := plot.Lines{Title: a.Title, X: "clean images flagged, %", Y: "successes flagged, %", High: 100}
		for _, d := range a.Detection {
			if d.Curve != nil {
				addCurve(&lines, fmt.Sprintf("%s (%.3f)", d.Guard, d.Curve.AUC), d.Curve)
			}
		}
		all = append(all, lines)
	}
	return draw(all)
}

// addCurve adds points along a curve's segments too, or a curve with few corners would be drawn as a few measurements.
func addCurve(lines *plot.Lines, name string, c *eval.Curve) {
	steps := 1 + 32/len(c.FPR)
	for i := 1; i < len(c.FPR); i++ {
		for step := range steps + 1 {
			along := func(v []float32) float64 { return 100 * float64(v[i-1]+(v[i]-v[i-1])*float32(step)/float32(steps)) }
			lines.Add(name, along(c.FPR), along(c.TPR))
		}
	}
}

// sweepCharts returns a chart for each attack that was run at several budgets.
func sweepCharts(r *eval.Results) ([]chart, error) {
	var all []plot.Lines
	for i, first := range r.Attacks {
		same := func(a eval.AttackResult) bool { return a.Sweep == first.Sweep && a.Sweep != "" && a.Eps > 0 }
		sweep := slices.DeleteFunc(slices.Clone(r.Attacks), func(a eval.AttackResult) bool { return !same(a) })
		if len(sweep) < 2 || slices.IndexFunc(r.Attacks, same) != i {
			continue
		}
		slices.SortFunc(sweep, func(a, b eval.AttackResult) int { return cmp.Compare(a.Eps, b.Eps) })
		lines := plot.Lines{Title: first.Sweep, Y: "wrong and unflagged, %", High: 100}
		scale := 255.0
		lines.X = "largest change to a pixel, in 255ths"
		if first.Norm != "linf" {
			lines.X, scale = "ε, in L2", 1
		}
		for _, a := range sweep {
			lines.Add("with no detector", scale*a.Eps, 100*a.Fooled.Rate())
			for _, d := range a.Detection {
				lines.Add(d.Guard, scale*a.Eps, 100*d.Through[0].Rate())
			}
		}
		all = append(all, lines)
	}
	return draw(all)
}
