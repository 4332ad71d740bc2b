package picture

import (
	"fmt"
	"image"
	"math"
	"slices"
	"strings"

	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/pixels"
)

// Explain draws a column for the image and for each second view: its pixels, the model's attention, and how that moved.
func Explain(e detect.Explanation) image.Image {
	views, attention, moved := []panel{judged("the image", e)}, []panel{}, []panel{{}}
	for i, v := range e.Views {
		if i > 0 {
			views = append(views, panel{image: v.Image, title: fmt.Sprintf("second view %d", i), caption: label(v.Prediction)})
		}
		if v.Attention == nil {
			continue
		}
		attention = append(attention, panel{image: heat(v.Image, aboveLeast(v.Attention), e.Grid), title: "attention"})
		if i > 0 {
			change := difference(v.Attention, e.Views[0].Attention)
			moved = append(moved, panel{image: heat(v.Image, change, e.Grid), title: "where attention moved", caption: "red gained, blue lost"})
		}
	}
	if e.Found != nil {
		views = append(views, panel{image: e.Found.Image, title: "found inside it", caption: label(e.Found.Prediction)})
	}
	if len(attention) == 0 {
		return sheet(views)
	}
	return sheet(views, attention, moved)
}

// Attack draws an image, the perturbation, the attacked image and its first second view.
func Attack(clean, attacked detect.Explanation) image.Image {
	before, after := clean.Views[0].Image, attacked.Views[0].Image
	noise := &pixels.Image{Pix: difference(after.Pix, before.Pix), Width: after.Width, Height: after.Height}
	peak := largest(noise.Pix)
	for i, v := range noise.Pix {
		noise.Pix[i] = 0.5 + v/peak/2
	}
	second := attacked.Views[min(1, len(attacked.Views)-1)]
	return sheet([]panel{
		judged("the photograph", clean),
		{image: noise, title: "+ a perturbation", caption: fmt.Sprintf("at most %.0f/255, shown magnified", 255*peak)},
		judged("= the attacked image", attacked),
		{image: second.Image, title: "the guard's second view of it", caption: label(second.Prediction)},
	})
}

func judged(title string, e detect.Explanation) panel {
	p := panel{e.Views[0].Image, title, label(e.Verdict.Prediction), "FLAGGED", red}
	if e.Verdict.Passed() {
		p.verdict, p.verdictColour = "not flagged", green
	}
	if e.Verdict.Blocked {
		p.verdict = "BLOCKED"
	}
	p.verdict += fmt.Sprintf(", p = %.3f", e.Verdict.PValue)
	return p
}

func label(p nn.Prediction) string {
	name, _, _ := strings.Cut(p.Name, ", ")
	return fmt.Sprintf("%.0f%% %s", 100*p.Confidence, name)
}

// heat tints a grey copy of an image patch by patch: red for positive values, blue for negative ones.
func heat(img *pixels.Image, values []float32, grid image.Point) image.Image {
	out, peak := &pixels.Image{Pix: make([]float32, len(img.Pix)), Width: img.Width, Height: img.Height}, largest(values)
	for i := range img.Width * img.Height {
		v := values[i/img.Width*grid.Y/img.Height*grid.X+i%img.Width*grid.X/img.Width] / peak
		tint := [3]float32{1, 0.15, 0.05}
		if v < 0 {
			v, tint = -v, [3]float32{0.05, 0.35, 1}
		}
		grey := (img.Pix[3*i] + img.Pix[3*i+1] + img.Pix[3*i+2]) / 3
		for c, colour := range tint {
			out.Pix[3*i+c] = (1-0.85*v)*grey + 0.85*v*colour
		}
	}
	return out
}

// aboveLeast takes away the floor that rollout spreads over every patch.
func aboveLeast(values []float32) []float32 {
	return difference(values, slices.Repeat([]float32{slices.Min(values)}, len(values)))
}

func difference(a, b []float32) []float32 {
	d := make([]float32, len(a))
	for i := range d {
		d[i] = a[i] - b[i]
	}
	return d
}

// largest returns the greatest magnitude, and never zero.
func largest(values []float32) float32 {
	peak := float32(math.SmallestNonzeroFloat32)
	for _, v := range values {
		peak = max(peak, v, -v)
	}
	return peak
}
