package neuroshield

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/vitshield/vitshield/nn"
)

// A reference is what scripts/fixtures/neuroshield.py finds with PyTorch. Its maps are by siteName.
type reference struct {
	Importance map[string][]float32
	Shields    map[string]struct {
		Neurons map[string][]int
		Logits  []float32
	}
	CLS     [][3]float64
	Tokens  map[string][11]float64
	Neurons map[string]float64
}

func siteName(s nn.Site) string { return fmt.Sprint(s.Layer, "/", s.Kind) }

func loadReference(t *testing.T) (r reference, _ nn.Model) {
	data, err := os.ReadFile("testdata/reference.json")
	noError(t, err)
	noError(t, json.Unmarshal(data, &r))
	return r, fixture(t, "timm-vit", nn.F32)
}

func TestImportanceMatchesPyTorch(t *testing.T) {
	want, m := loadReference(t)
	p, err := differentiate(nn.NewTape(t.Context()), m, picture(0, 0), Sites, nn.AllTokens, Logit, -1)
	noError(t, err)
	got := map[string][]float32{}
	for _, site := range DefaultOptions().sites(m.Info()) {
		activation, gradient := p.at(site)
		for i := range 2 * activation.width {
			got[siteName(site)] = append(got[siteName(site)], activation.values[i]*gradient.values[i])
		}
	}
	wantClose(t, "importance", want.Importance, got, 2e-5)
}

func TestShieldsMatchPyTorch(t *testing.T) {
	r, m := loadReference(t)
	for name, want := range r.Shields {
		rule, objective, _ := strings.Cut(name, " ")
		o := testOptions()
		noError(t, o.Rule.UnmarshalText([]byte(rule)))
		noError(t, o.Objective.UnmarshalText([]byte(objective)))
		s, got := fitted(t, m, o), map[string][]int{}
		for site, mask := range s.masks {
			got[siteName(site)] = nil
			for i := range mask.Tokens * mask.Width {
				if mask.Has(i/mask.Width, i%mask.Width) {
					got[siteName(site)] = append(got[siteName(site)], i)
				}
			}
		}
		wantClose(t, name+": neurons", want.Neurons, got, 0)
		tape := nn.NewTape(t.Context())
		logits := wrapped(t, s, m).Forward(tape, tape.Input(picture(3, 0), m.Info().Preprocess), nn.Probe{})
		wantClose(t, name+": logits", want.Logits, logits.Data, 1e-4)
	}
}

func TestAnalysisMatchesPyTorch(t *testing.T) {
	want, m := loadReference(t)
	twice := func(yield func(Pair, error) bool) { // the mean of one pair and itself
		pairsFrom(0, 1)(yield)
		pairsFrom(0, 1)(yield)
	}
	a, err := Analyze(t.Context(), m, twice, AnalyzeOptions{Percents: []float64{20, 6}})
	noError(t, err)
	got := reference{Tokens: map[string][11]float64{}, Neurons: map[string]float64{}}
	for _, s := range a.CLS {
		got.CLS = append(got.CLS, [3]float64{s.InputPerturbed, s.TargetPerturbed, s.InputTarget})
	}
	for _, s := range a.Tokens {
		got.Tokens[siteName(s.Site)] = s.Shares
	}
	for _, s := range a.Neurons {
		if s.Percent == 6 {
			got.Neurons[siteName(s.Site)] = s.Share
		}
	}
	want.Importance, want.Shields = nil, nil
	wantClose(t, "the analysis", want, got, 1e-5)
}
