// Package plot draws line charts and heat maps, alone or side by side, as PNG or SVG. It links a plotting library and its fonts, so
// detect and the packages below it must not import it.
package plot

import (
	"image/color"
	"io"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgimg"
	"gonum.org/v1/plot/vg/vgsvg"
)

// A Panel is one chart of a Figure: Lines or a HeatMap.
type Panel interface {
	build() (*plot.Plot, error)
}

// A Figure is rows of panels, all of one length.
type Figure [][]Panel

const panelWidth, panelHeight = 4.6 * vg.Inch, 3.7 * vg.Inch

// PNG writes the figure as a PNG file.
func (f Figure) PNG(w io.Writer) error {
	canvas := vgimg.NewWith(vgimg.UseWH(f.size()), vgimg.UseDPI(110), vgimg.UseBackgroundColor(color.White))
	return f.write(w, vgimg.PngCanvas{Canvas: canvas})
}

// SVG writes the figure as an SVG file.
func (f Figure) SVG(w io.Writer) error { return f.write(w, vgsvg.New(f.size())) }

func (f Figure) size() (width, height vg.Length) {
	return vg.Length(len(f[0])) * panelWidth, vg.Length(len(f)) * panelHeight
}

func (f Figure) write(w io.Writer, canvas vg.CanvasWriterTo) error {
	const pad = 3 * vg.Millimeter
	tiles := draw.Tiles{Rows: len(f), Cols: len(f[0]), PadX: 2 * pad, PadY: 2 * pad, PadTop: pad, PadBottom: pad, PadLeft: pad, PadRight: pad}
	for y, row := range f {
		for x, panel := range row {
			p, err := panel.build()
			if err != nil {
				return err
			}
			drawAboveLegend(p, tiles.At(draw.New(canvas), x, y))
		}
	}
	_, err := canvas.WriteTo(w)
	return err
}

// drawAboveLegend gives the legend a strip of its own, where it can't cover a curve.
func drawAboveLegend(p *plot.Plot, c draw.Canvas) {
	legend := p.Legend
	legend.Left, legend.ThumbnailWidth = true, 7*vg.Millimeter
	legend.Padding = 2
	p.Legend = plot.NewLegend()
	p.Draw(draw.Crop(c, 0, 0, legend.Rectangle(c).Size().Y, 0))
	legend.Draw(c)
}

func sans(size vg.Length) font.Font {
	return font.Font{Typeface: "Liberation", Variant: "Sans", Size: size}
}

func newPlot(title, x, y string) *plot.Plot {
	p := plot.New()
	p.Title.Text, p.X.Label.Text, p.Y.Label.Text = title, x, y
	p.Title.Padding = 4
	p.Title.TextStyle.Font, p.Legend.TextStyle.Font = sans(11), sans(9)
	for _, axis := range []*plot.Axis{&p.X, &p.Y} {
		axis.Label.TextStyle.Font, axis.Tick.Label.Font = sans(10), sans(9)
	}
	return p
}
