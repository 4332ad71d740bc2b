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
	"summary": Summary, "conclude": Conclude, "realAlarms": realAlarms, "retried": retried,
	"rocCharts": rocCharts, "sweepCharts": sweepCharts, "png": pngURL, "short": shortName,
	"percent": percent, "rate": rate, "interval": interval, "rest": rest,
	"missGrade": missGrade, "alarmGrade": alarmGrade, "honestGrade": honestGrade,
	"enough": func(s eval.Share) bool { return s.Of >= fewest },
	"levels": func(v float64) string { return fmt.Sprintf("%.3g/255", 255*v) },
}).Parse(source))

// Write writes the page. Names of files, classes and specs stay text in it, whatever they hold.
func Write(w io.Writer, r *eval.Results) error {
	if len(r.Guards) == 0 || len(r.Rates) == 0 {
		return errors.New("the results hold no detector")
	}
	return page.Execute(w, r)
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
