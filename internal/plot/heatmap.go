package plot

import (
	"fmt"
	"image/color"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/palette/brewer"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/text"
)

// A HeatMap is a table of percentages, each written on a shade of blue.
type HeatMap struct {
	Title, X, Y   string
	Columns, Rows []string
	// Percent is indexed by column and then row. The first row is at the bottom.
	Percent [][]float64
}

// cells is a HeatMap as the plotting library reads it.
type cells [][]float64

func (c cells) Dims() (columns, rows int) { return len(c), len(c[0]) }
func (c cells) Z(column, row int) float64 { return min(c[column][row], 100) }
func (cells) X(column int) float64        { return float64(column) }
func (cells) Y(row int) float64           { return float64(row) }

func (h HeatMap) build() (*plot.Plot, error) {
	blues, err := brewer.GetPalette(brewer.TypeSequential, "Blues", 9)
	if err != nil {
		return nil, err
	}
	shades := plotter.NewHeatMap(cells(h.Percent), blues)
	shades.Min, shades.Max = 0, 100
	numbers := new(plotter.Labels)
	for x, column := range h.Percent {
		for y, percent := range column {
			if percent < 0.5 {
				continue
			}
			style := text.Style{Color: color.Black, Font: sans(8), XAlign: text.XCenter, YAlign: text.YCenter, Handler: plot.DefaultTextHandler}
			if percent > 55 {
				style.Color = color.White
			}
			numbers.XYs = append(numbers.XYs, plotter.XY{X: float64(x), Y: float64(y)})
			numbers.Labels, numbers.TextStyle = append(numbers.Labels, fmt.Sprintf("%.0f", percent)), append(numbers.TextStyle, style)
		}
	}
	p := newPlot(h.Title, h.X, h.Y)
	p.Add(shades, numbers)
	p.NominalX(h.Columns...)
	p.NominalY(h.Rows...)
	p.X.Padding, p.Y.Padding = 2, 2
	return p, nil
}
