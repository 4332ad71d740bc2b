// Package report turns an evaluation's results into one HTML page, which needs no other file, no script and no network.
package report

import (
	"bytes"
	_ "embed" // the page
	"encoding/base64"
	"errors"
	"fmt"
	"html/template"
	"image"
	"image/png"
	"io"
	"strings"

	"github.com/vitshield/vitshield/eval"
)

//go:embed report.html
var source string

var page = template.Must(template.New("report").Funcs(template.FuncMap{
	"percent": percent, "rate": rate, "interval": interval, "png": pngURL, "short": shortName,
	"levels":      func(v float64) string { return fmt.Sprintf("%.3g/255", 255*v) },
	"summary":     Summary,
	"realAlarms":  realAlarms,
	"rocCharts":   rocCharts,
	"sweepCharts": sweepCharts,
	"retried":     retried,
	"shade":       func(s eval.Share) int { return int(s.Rate()*4 + 0.5) },
}).Parse(source))

// Write writes the page. Names of files, classes and specs stay text in it, whatever they hold.
func Write(w io.Writer, r *eval.Results) error {
	if len(r.Guards) == 0 || len(r.Rates) == 0 {
		return errors.New("the results hold no detector")
	}
	return page.Execute(w, r)
}

// A Line is one of the few figures that a user needs.
type Line struct{ Title, Figure, Detail string }

// Summary returns the lines that open the page. They are about the first detector.
func Summary(r *eval.Results) []Line {
	guard := r.Guards[0]
	lines := []Line{
		{"Clean accuracy", "n/a", "the images have no true labels"},
		{"False alarms", percent(guard.FalseAlarms[0]),
			fmt.Sprintf("%s were flagged by %s, calibrated for %s", counted(guard.FalseAlarms[0], "clean images"), guard.Name, rate(r.Rates[0]))},
	}
	if r.Accuracy != nil {
		lines[0].Figure, lines[0].Detail = percent(*r.Accuracy), counted(*r.Accuracy, "clean images")+" got the right label"
	}
	if r.Through.Of == 0 {
		return append(lines, Line{"Get through", "n/a", "no image was attacked"})
	}
	var blind eval.Share
	worst := Line{"Worst attack", "none", "no attack got through at its first try"}
	for _, a := range r.Attacks {
		through := a.Detection[0].Through[0]
		if a.Name == r.Worst && through.Count > 0 {
			worst.Figure, worst.Detail = percent(through), fmt.Sprintf("%s got %s through", a.Name, counted(through, "images"))
		}
		if a.Against != guard.Name {
			blind.Count, blind.Of = blind.Count+through.Count, blind.Of+through.Of
		}
	}
	lines = append(lines, Line{"Get through", percent(r.Through), counted(r.Through, "images") + " came out wrong and unflagged under at least one attack"}, worst)
	if blind.Of > 0 {
		// These attempts share their images, so an interval that took them for independent would be too narrow.
		lines = append(lines, Line{"Unaware attacks", percent(blind), fmt.Sprintf("%d of %d attempts that ignore the detector got through", blind.Count, blind.Of)})
	}
	return lines
}

func counted(s eval.Share, what string) string {
	return fmt.Sprintf("%d of %d %s (%s%%)", s.Count, s.Of, what, interval(s))
}

func rate(v float64) string { return fmt.Sprintf("%.4g%%", 100*v) }

func percent(s eval.Share) string {
	if s.Of == 0 {
		return "n/a"
	}
	return points(s.Rate()) + "%"
}

func interval(s eval.Share) string { return points(s.Low) + "–" + points(s.High) }

// points keeps a decimal near the ends of the scale, where rounding would turn "some" into "none" or "all".
func points(share float64) string {
	if share > 0 && share < 0.1 || share > 0.99 && share < 1 {
		return fmt.Sprintf("%.1f", 100*share)
	}
	return fmt.Sprintf("%.0f", 100*share)
}

// realAlarms returns the share of the first guard's alarms that are attacks, if that share of all images is one, and every
// attack is caught. It takes the measured rate of false alarms where that is above the calibrated one.
func realAlarms(r *eval.Results, attacked float64) string {
	alarms := max(r.Rates[0], r.Guards[0].FalseAlarms[0].Rate())
	return points(attacked/(attacked+(1-attacked)*alarms)) + "%"
}

func retried(r *eval.Results) (attacks []eval.AttackResult) {
	for _, a := range r.Attacks {
		if len(a.Retries) > 0 {
			attacks = append(attacks, a)
		}
	}
	return attacks
}

// shortName is a class's first name: ImageNet's are lists of synonyms.
func shortName(name string) string {
	first, _, _ := strings.Cut(name, ", ")
	return first
}

func pngURL(img image.Image) (template.URL, error) {
	return dataURL("image/png", func(w io.Writer) error { return png.Encode(w, img) })
}

func dataURL(mediaType string, write func(io.Writer) error) (template.URL, error) {
	var file bytes.Buffer
	err := write(&file)
	return template.URL("data:" + mediaType + ";base64," + base64.StdEncoding.EncodeToString(file.Bytes())), err
}
