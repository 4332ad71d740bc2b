package plot

import (
	"image/color"
	"slices"
	"strconv"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/plotutil"
)

// Lines is a chart of curves.
type Lines struct {
	Title, X, Y string
	// The vertical axis covers Low to High, and any values beyond.
	Low, High float64
	Series    []Series
}

// A Series is a named curve. Its points are marked if they are few.
type Series struct {
	Name   string
	Points plotter.XYs
}

// Add appends a point to the series of that name, which it starts if there is none.
func (l *Lines) Add(name string, x, y float64) {
	i := slices.IndexFunc(l.Series, func(s Series) bool { return s.Name == name })
	if i < 0 {
		i, l.Series = len(l.Series), append(l.Series, Series{Name: name})
	}
	l.Series[i].Points = append(l.Series[i].Points, plotter.XY{X: x, Y: y})
}

// colours is Okabe and Ito's palette, which people with colour blindness can tell apart.
var colours = []color.RGBA{{0, 114, 178, 255}, {213, 94, 0, 255}, {0, 158, 115, 255}, {204, 121, 167, 255}, {230, 159, 0, 255}, {86, 180, 233, 255}, {0, 0, 0, 255}}

const fewPoints = 16

func (l Lines) build() (*plot.Plot, error) {
	p, grid := newPlot(l.Title, l.X, l.Y), plotter.NewGrid()
	grid.Vertical.Color, grid.Horizontal.Color = nil, color.Gray{Y: 225}
	p.Add(grid)
	var xs []float64
	for i, s := range l.Series {
		line, marks, err := plotter.NewLinePoints(s.Points)
		if err != nil {
			return nil, err
		}
		line.Color, line.Width, line.Dashes = colours[i%len(colours)], 1.4, plotutil.Dashes(i/len(colours))
		marks.Color, marks.Shape, marks.Radius = line.Color, plotutil.Shape(i), 2.4
		if len(s.Points) > fewPoints {
			marks.Radius = 0
		}
		p.Add(line, marks)
		p.Legend.Add(s.Name, line, marks)
		for _, point := range s.Points {
			xs = append(xs, point.X)
		}
	}
	p.Y.Min, p.Y.Max = min(p.Y.Min, l.Low), max(p.Y.Max, l.High)
	if l.High > l.Low {
		p.Y.Tick.Marker = ticksAt(floats.Span(make([]float64, 6), l.Low, l.High))
	}
	slices.Sort(xs)
	if xs = slices.Compact(xs); len(xs) <= fewPoints {
		p.X.Tick.Marker = ticksAt(xs)
	}
	return p, nil
}

func ticksAt(values []float64) (ticks plot.ConstantTicks) {
	for _, v := range values {
		ticks = append(ticks, plot.Tick{Value: v, Label: strconv.FormatFloat(v, 'g', 3, 64)})
	}
	return ticks
}
