package report_test

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/xml"
	"errors"
	"fmt"
	"html"
	"image"
	"io"
	"log"
	"regexp"
	"strings"
	"testing"

	"github.com/vitshield/vitshield/attack"
	"github.com/vitshield/vitshield/defence"
	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/eval"
	"github.com/vitshield/vitshield/eval/report"
	"github.com/vitshield/vitshield/internal/testmodel"
)

// evaluate runs a small suite in which everything that a user can name has one name.
func evaluate(name string, budgets ...float32) *eval.Results {
	model := testmodel.NewViT()
	guard, _ := detect.DefaultRegrid().Config(model)
	s := eval.Suite{
		Model: model, Sizes: eval.Sizes{Calibration: 19, Test: 4, Harmless: 1}, About: map[string]string{"model": name},
		Guards: []eval.Guard{{Name: name, Config: guard}}, Defences: []eval.Defence{{Name: name, Settings: name, Classify: defence.Of(model)}},
	}
	for _, eps := range budgets {
		s.Attacks = append(s.Attacks, eval.Attack{Name: fmt.Sprint(name, eps), Method: attack.NewFGSM(eps / 255), Sweep: name, Tries: 2})
	}
	for i, img := range testmodel.Images(23, 1) {
		s.Images = append(s.Images, eval.Image{Path: name, Name: fmt.Sprint(i), Label: -1, Open: func() (image.Image, error) { return img, nil }})
	}
	results, err := eval.Run(context.Background(), s, eval.Options{})
	if err != nil {
		log.Fatal(err)
	}
	return results
}

func Example() {
	results := evaluate("regrid")
	for _, line := range report.Summary(results) {
		fmt.Println(line.Title)
	}
	if err := report.Write(io.Discard, results); err != nil {
		log.Fatal(err)
	}
	// Output:
	// Clean accuracy
	// False alarms
	// Get through
}

func TestNamesStayTextAndThePageStandsAlone(t *testing.T) {
	const name = `"><b id=odd>a & b</b></title>$\x$`
	results, file := evaluate(name, 32, 64), new(bytes.Buffer)
	results.Examples[0].Label = name
	if err := report.Write(file, results); err != nil {
		t.Fatal(err)
	}
	page := file.String()
	if strings.Contains(page, "<b id=odd>") || !strings.Contains(html.UnescapeString(page), name+" →") {
		t.Error("a name became markup, or was lost")
	}
	for _, section := range []string{"What gets through", "Sending an image again", "By budget", "Detection", "ROC curves", "False alarms and time", "Defences", "Examples", "Settings"} {
		if !strings.Contains(page, "<h2>"+section) {
			t.Errorf("no section %q", section)
		}
	}
	charts := 0
	for _, match := range regexp.MustCompile(`(?:src|href)="([^"]*)"`).FindAllStringSubmatch(page, -1) {
		mediaType, data, _ := strings.Cut(html.UnescapeString(match[1]), ";base64,")
		if mediaType == "data:image/svg+xml" {
			checkChart(t, data)
			charts++
		} else if mediaType != "data:image/png" {
			t.Errorf("the page refers to %.40s", match[1])
		}
	}
	if charts != 3 {
		t.Errorf("%d charts, want a sweep and two ROC curves", charts)
	}
}

func checkChart(t *testing.T, encoded string) {
	decoder := xml.NewDecoder(base64.NewDecoder(base64.StdEncoding, strings.NewReader(encoded)))
	for {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return
		}
		if start, ok := token.(xml.StartElement); err != nil || ok && start.Name.Local == "b" {
			t.Fatalf("a name broke a chart: %v %v", token, err)
		}
	}
}

func TestSummary(t *testing.T) {
	through := func(count, of int) []eval.Detection {
		return []eval.Detection{{Through: []eval.Share{{Count: count, Of: of}}}}
	}
	var got []string
	for _, line := range report.Summary(&eval.Results{
		Rates: []float64{0.01}, Accuracy: &eval.Share{Count: 299, Of: 300}, Through: eval.Share{Count: 9, Of: 10}, Worst: "knows",
		Guards:  []eval.GuardResult{{Name: "g", FalseAlarms: []eval.Share{{Count: 1, Of: 300}}}},
		Attacks: []eval.AttackResult{{Name: "a", Detection: through(1, 10)}, {Name: "b", Detection: through(3, 10)}, {Name: "knows", Against: "g", Detection: through(8, 10)}},
	}) {
		got = append(got, line.Figure)
	}
	if want := "99.7% 0.3% 90% 80% 20%"; strings.Join(got, " ") != want {
		t.Errorf("got %q, want %s", got, want)
	}
}
