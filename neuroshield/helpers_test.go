package neuroshield

import (
	"image"
	"iter"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/vitshield/vitshield/internal/testmodel"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/vit"
)

func noError(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got the error %v, want one with %q", err, text)
	}
}

func wantClose(t *testing.T, what string, want, got any, margin float64) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateApprox(0, margin), cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func fixture(t *testing.T, name string, p nn.Precision) nn.Model {
	m, err := vit.Load(t.Context(), testmodel.Fixture(name), nn.LoadOptions{Precision: p})
	noError(t, err)
	return m
}

// picture repeats the formula of scripts/fixtures/neuroshield.py.
func picture(number, noise int64) image.Image {
	img := image.NewRGBA(image.Rect(0, 0, 40, 40))
	for i := range int64(40 * 40 * 3) {
		img.Pix[i/3*4+i%3], img.Pix[i/3*4+3] = uint8(i*i/(97+31*number)+i*i*i%7*noise), 255
	}
	return img
}

// pairsFrom yields n pairs of pictures, with no labels.
func pairsFrom(first, n int64) iter.Seq2[Pair, error] {
	return func(yield func(Pair, error) bool) {
		for i := first; i < first+n; i++ {
			if !yield(Pair{Clean: picture(i, 0), Adversarial: picture(i, 9), Target: picture(i+1, 0), Label: -1}, nil) {
				return
			}
		}
	}
}

func testOptions() Options {
	o := DefaultOptions()
	o.Rule, o.Percent = Union, 6
	return o
}

func fitted(tb testing.TB, m nn.Model, o Options) *Shield {
	tb.Helper()
	s, err := Fit(tb.Context(), m, pairsFrom(0, 3), o)
	noError(tb, err)
	return s
}

func wrapped(tb testing.TB, s *Shield, m nn.Model) nn.Model {
	tb.Helper()
	shielded, err := s.Wrap(m)
	noError(tb, err)
	return shielded
}

// altered is a model with another Info.
type altered struct {
	nn.Model
	change func(*nn.Info)
}

func (m altered) Info() nn.Info {
	info := m.Model.Info()
	m.change(&info)
	return info
}
