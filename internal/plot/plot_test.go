package plot

import (
	"bytes"
	"image/png"
	"io"
	"math"
	"strings"
	"testing"
)

func TestFigure(t *testing.T) {
	lines := Lines{Title: "<b>curves", High: 1}
	lines.Add("rising", 0, 0.1)
	lines.Add("lone", 0, 0.5)
	lines.Add("rising", 1, 0.9)
	heat := HeatMap{Columns: []string{"left", "right"}, Rows: []string{"low", "high"}, Percent: [][]float64{{37, 63}, {0, 100.0001}}}
	figure := Figure{{lines, heat}}

	var picture, svg bytes.Buffer
	if err := figure.PNG(&picture); err != nil {
		t.Fatal(err)
	}
	if img, err := png.Decode(&picture); err != nil || img.Bounds().Dx() < 2*img.Bounds().Dy() {
		t.Errorf("the PNG file isn't two panels wide: %v", err)
	}
	if err := figure.SVG(&svg); err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{"&lt;b&gt;curves", ">rising<", ">lone<", ">right<", ">37<", ">100<"} {
		if strings.Count(svg.String(), text) != 1 {
			t.Errorf("the SVG file doesn't have %q once", text)
		}
	}
	if lines.Add("rising", 2, math.NaN()); (Figure{{lines}}).SVG(io.Discard) == nil {
		t.Error("drew a NaN")
	}
}
