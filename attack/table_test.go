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
		"8": "write 8/255", "1": "write 1/255", "0": "above zero", "-1/255": "above zero", "NaN": "not a distance", "1/0": "not a distance",
		"": "not a distance", "0,03": "not a distance", "1/2/3": "not a distance",
	} {
		_, err := ParseBudget(text, LInf)
		wantError(t, err, want)
	}
	if got, err := ParseBudget("8", L2); got != 8 || err != nil {
		t.Errorf("an L2 budget of 8 = %g, %v", got, err)
	}
}

func TestTable(t *testing.T) {
	m := testmodel.NewViT()
	if diff := cmp.Diff(PGD{Eps: 0.5, Step: 0.25, Steps: 2}, named(t, m, "PGD:eps=0.5,steps=2")); diff != "" {
		t.Errorf("two steps must reach the budget (-want +got):\n%s", diff)
	}
	pets := alter(m, func(i *nn.Info) { i.Classes = []string{"cat", "dog, hound"} })
	if goal := GoalOf(named(t, pets, "fgsm:target=Hound,jpeg=90")); !goal.Targeted || goal.Target != 1 {
		t.Errorf("a target by name gave %+v", goal)
	}
	for spec, want := range map[string]string{
		"jsma": "unknown kind", "cw:eps=0.03": `no setting "eps"`, "fgsm:steps=3": `no setting "steps"`,
		"square:surrogate=x": `no setting "surrogate"`, "deepfool:target=0": `no setting "target"`,
		"apgd:norm=l2": `no setting "norm"`, "apgd:loss=hinge": "ce or dlr", "pgd:eps=8": "8/255", "pgd:eps=0": "above zero",
		"apgd:eps=0.4/255": "8-bit level", "cw:step=0": "above zero", "pgd:steps=-1": "1 or more", "tr": "needs modules",
		"pgd:target=10": `no class "10"`, "pgd:eps=0.1,eps=0.2": "twice", "igo:target-image=absent": "absent",
		"attention-fool:patches=17": "16, not 17",
	} {
		_, err := build(t, m, spec)
		wantError(t, err, want)
	}
}

// inheriting has PGD's method Identity, which knows nothing of its own field.
type inheriting struct {
	PGD
	Twist int
}

func TestAttacksThatDifferNeverShareAName(t *testing.T) {
	m, all := testmodel.NewViT(), everyAttack(t, 5)
	for _, spec := range []string{"sgm:eps=0.1,step=0.02", "se:eps=0.1,step=0.02", "pgd:target=0", "pgd", "igo"} {
		all[spec] = named(t, m, spec)
	}
	all["other modules"] = NewTR(0.1, trainedRefiner(t, m, 2))
	all["modules"] = NewTR(0.1, trainedRefiner(t, m, 1))
	all["other targets"] = NewIGO(openers(testmodel.Images(3, 1))...)
	seen := map[string]string{"": "the unnamed"}
	for name, a := range all {
		if other, taken := seen[Identity(a)]; taken {
			t.Errorf("%s and %s are both %q", name, other, Identity(a))
		}
		seen[Identity(a)] = name
	}
	if again := Identity(named(t, m, "igo")); seen[again] != "igo" {
		t.Errorf("a second igo is %q", again)
	}
	custom := NewSE(0.1)
	custom.Loss = nn.CrossEntropyLoss
	for _, a := range []Attack{custom, Transfer{custom, m}, inheriting{}, Transfer{inheriting{}, m}, Guided{}} {
		if name := Identity(a); name != "" {
			t.Errorf("%T can't name itself, but is %q", a, name)
		}
	}
}

func TestCheckSurrogate(t *testing.T) {
	with := func(classes ...string) nn.Model { return altered{info: nn.Info{Classes: classes}} }
	m := with("tench, Tinca tinca", "sea lion")
	must(t, CheckSurrogate(m, with("Tench", "sea_lion")))
	must(t, CheckSurrogate(m, with("LABEL_0", "1")))
	wantError(t, CheckSurrogate(m, with("sea lion", "tench")), "other classes")
}
