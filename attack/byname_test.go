package attack

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/vitshield/vitshield/internal/testmodel"
	"github.com/vitshield/vitshield/nn"
)

func TestParseBudget(t *testing.T) {
	for text, want := range map[string]float32{"8/255": 8.0 / 255, " 8 / 255 ": 8.0 / 255, "0.03": 0.03} {
		if got, err := ParseBudget(text, LInf); got != want || err != nil {
			t.Errorf("ParseBudget(%q) = %g, %v", text, got, err)
		}
	}
	for text, want := range map[string]string{
		"8": "write 8/255", "1": "write 1/255", "0": "above zero", "-1/255": "above zero", "NaN": "above zero", "1/0": "above zero",
		"": "not a distance", "0,03": "not a distance", "1/2/3": "not a distance",
	} {
		_, err := ParseBudget(text, LInf)
		wantError(t, err, want)
	}
	if got, err := ParseBudget("8", L2); got != 8 || err != nil {
		t.Errorf("an L2 budget of 8 = %g, %v", got, err)
	}
}

func TestByName(t *testing.T) {
	if diff := cmp.Diff(PGD{Eps: 0.5, Step: 0.25, Steps: 2}, named(t, "PGD", Settings{Eps: 0.5, Steps: 2})); diff != "" {
		t.Errorf("two steps must reach the budget (-want +got):\n%s", diff)
	}
	m := testmodel.NewViT()
	for _, c := range []struct {
		name string
		s    Settings
		want string
	}{
		{"jsma", Settings{}, "unknown attack"},
		{"cw", Settings{Eps: 0.03}, `no setting "eps"`},
		{"fgsm", Settings{Steps: 3}, `no setting "steps"`},
		{"square", Settings{Surrogate: m}, `no setting "surrogate"`},
		{"deepfool", Settings{Target: new(0)}, `no setting "target"`},
		{"apgd", Settings{Norm: new(L2)}, "linf alone"},
		{"apgd", Settings{Loss: "hinge"}, "ce or dlr"},
		{"pgd", Settings{Eps: 8}, "8/255"},
		{"pgd", Settings{Steps: -1}, "negative"},
		{"sgm", Settings{}, "resnet18"},
		{"tr", Settings{Surrogate: m}, "needs modules"},
		{"igo", Settings{}, "target image"},
	} {
		_, err := ByName(c.name, c.s)
		wantError(t, err, c.want)
	}
}

func TestCheckSurrogate(t *testing.T) {
	with := func(classes ...string) nn.Model { return altered{info: nn.Info{Classes: classes}} }
	m := with("tench, Tinca tinca", "sea lion")
	must(t, CheckSurrogate(m, with("Tench", "sea_lion")))
	must(t, CheckSurrogate(m, with("LABEL_0", "1")))
	wantError(t, CheckSurrogate(m, with("sea lion", "tench")), "other classes")
}
