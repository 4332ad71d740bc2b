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
	"os"
	"path/filepath"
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
		Model: model, Sizes: eval.Sizes{Calibration: 19, Test: 4, Harmless: 1}, Examples: true, About: map[string]string{"model": name},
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
	for _, section := range []string{"What gets through", "Sending an image again", "By budget", "Detection", "ROC curves", "False alarms and time", "Defences", "Examples", "Settings", "What to do next"} {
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

func share(count, of int) eval.Share { return eval.Share{Count: count, Of: of} }

// attacked returns the result of an attack on some images, which fooled the model on some, of which some passed.
func attacked(title string, passed, fooled, of int) eval.AttackResult {
	d := eval.Detection{Caught: []eval.Share{share(fooled-passed, fooled)}, Through: []eval.Share{share(passed, of)}}
	return eval.AttackResult{Name: title, Title: title, Fooled: share(fooled, of), Detection: []eval.Detection{d}}
}

func sample() *eval.Results {
	r := &eval.Results{
		Rates: []float64{0.01}, Accuracy: new(share(299, 300)), Through: share(18, 20),
		Guards:  []eval.GuardResult{{Name: "g", FalseAlarms: []eval.Share{share(1, 300)}}},
		Attacks: []eval.AttackResult{attacked("saved", 1, 10, 20), attacked("unseen", 5, 20, 20), attacked("knows", 16, 20, 20)},
	}
	r.Attacks[0].Saved, r.Attacks[1].Unseen, r.Attacks[2].Against = true, true, "g"
	return r
}

func figures(r *eval.Results) string {
	var got []string
	for _, line := range report.Summary(r) {
		got = append(got, strings.TrimSpace(line.Figure+" "+string(line.Grade)))
	}
	return strings.Join(got, ", ")
}

func wantAll(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in %s", part, text)
		}
	}
}

func TestTheSummaryCountsAttacksThatFooledTheModel(t *testing.T) {
	r := sample()
	if got, want := figures(r), "99.7%, 0.3% good, 20% fair, 10% good, 25% fair, 80% bad, 90% bad"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	c := report.Conclude(r)
	wantAll(t, fmt.Sprint(len(c.Sentences), c), "3 {", "caught 24 of 30", "15 of 20", "16 of 20", "1 of 300", "against “unseen”", "secret")
}

func TestAPolicyLeads(t *testing.T) {
	r := sample()
	outcome := func(title string, model, guard int) eval.Outcome {
		return eval.Outcome{Title: title, Model: share(model, 50), Guard: share(guard, 50)}
	}
	r.Policy = &eval.PolicyResult{
		Block: []string{"knife"}, Plain: outcome("plain", 2, 1), Honest: outcome("honest", 5, 6),
		Tricks:  []eval.Outcome{outcome("tiled", 40, 0), outcome("turned", 30, 20)},
		Attacks: []eval.Outcome{outcome("saved", 50, 2), outcome("unseen", 50, 10), outcome("knows", 50, 45)},
	}
	if got, want := figures(r), "2.0% good, 12% good, 40% bad, 20% fair, 90% bad, 99.7%"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	wantAll(t, fmt.Sprint(report.Conclude(r)), "1 of 50 blocked", "20 of 50", "6 of 50 honest", "starting with “turned”")
}

func TestTooFewImagesGiveNoPercentage(t *testing.T) {
	r, page := evaluate("regrid", 64), new(strings.Builder)
	if err := report.Write(page, r); err != nil {
		t.Fatal(err)
	}
	wantAll(t, page.String(), "too few", "at least 199 images", ">4 of 4<")
	if strings.Contains(page.String(), ">100%") {
		t.Error("the page gives a percentage of 4 images")
	}
}

func TestOnlyAReportIsReplaced(t *testing.T) {
	folder := t.TempDir()
	if err := errors.Join(report.Save(folder, evaluate("regrid")), report.Prepare(folder, false)); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{report.PageName, report.ResultsName} {
		folder := t.TempDir()
		if err := os.WriteFile(filepath.Join(folder, name), []byte("{}"), 0o600); err != nil {
			t.Fatal(err)
		}
		if report.Prepare(folder, false) == nil || report.Prepare(folder, true) != nil {
			t.Errorf("a stranger's %s would be replaced without force, or not with it", name)
		}
	}
}
