package attack

import (
	"cmp"
	"errors"
	"fmt"
	"image"
	"slices"
	"strings"

	"github.com/vitshield/vitshield/nn"
)

// Settings is what a command line can set. A zero field means the method's own. Errors call the fields by the names in brackets.
type Settings struct {
	Eps  float32 // [eps] the budget; steps keep their share of it
	Norm *Norm   // [norm]
	// Steps [steps] counts iterations, or Square's queries. Few steps are lengthened, so that they can reach the budget.
	Steps int
	Step  float32 // [step] the length of a step, or an optimiser's rate

	RandomStart bool     // [random-start]
	StopEarly   *bool    // [stop-early]
	Target      *int     // [target] the class to aim for
	Loss        string   // [loss] APGD's: "ce" or "dlr"
	Confidence  *float32 // [confidence] CW's
	Patches     int      // [patches]
	Optimizer   string   // [optimizer] IGO's: "plain" or "adam"
	// TargetImages [target-image] is the images that IGO may imitate. It needs one at least.
	TargetImages []func() (image.Image, error)

	// Surrogate [surrogate] is attacked in the model's place. Methods with a [DefaultSurrogate] need one.
	Surrogate nn.Model
	// Refiner [modules] is what Token Refinement needs, trained for the Surrogate.
	Refiner *Refiner
}

// Names lists the methods that [ByName] knows.
func Names() []string {
	return strings.Fields("fgsm pgd apgd cw deepfool square igo patch-fool attention-fool sgm se tr mifgsm difgsm tifgsm")
}

// SettingsOf lists the settings that a method has, by their names in [Settings], or returns an error for an unknown method.
func SettingsOf(name string) ([]string, error) {
	const ascent = "eps norm steps step random-start target surrogate"
	var names string
	switch strings.ToLower(name) {
	case "fgsm":
		names = "eps norm target surrogate"
	case "pgd", "mifgsm", "difgsm", "tifgsm", "sgm", "se":
		names = ascent
	case "tr":
		names = ascent + " modules"
	case "apgd":
		names = "eps norm steps loss stop-early surrogate"
	case "cw":
		names = "steps step confidence stop-early surrogate"
	case "deepfool":
		names = "steps surrogate"
	case "square":
		names = "eps norm steps"
	case "igo":
		names = "steps step optimizer target-image surrogate"
	case "patch-fool", "attention-fool":
		names = "steps step patches stop-early surrogate"
	default:
		return nil, fmt.Errorf("unknown attack %q: use one of %s", name, strings.Join(Names(), ", "))
	}
	return strings.Fields(names), nil
}

// check refuses a setting that the method lacks, since ignoring it would report one attack under the name of another.
func (s Settings) check(name string) error {
	has, err := SettingsOf(name)
	if err != nil {
		return err
	}
	for _, setting := range []struct {
		name string
		set  bool
	}{
		{"eps", s.Eps != 0}, {"norm", s.Norm != nil}, {"steps", s.Steps != 0}, {"step", s.Step != 0},
		{"random-start", s.RandomStart}, {"stop-early", s.StopEarly != nil}, {"target", s.Target != nil}, {"loss", s.Loss != ""},
		{"confidence", s.Confidence != nil}, {"patches", s.Patches != 0}, {"optimizer", s.Optimizer != ""},
		{"target-image", len(s.TargetImages) > 0}, {"surrogate", s.Surrogate != nil}, {"modules", s.Refiner != nil},
	} {
		if setting.set && !slices.Contains(has, setting.name) {
			return fmt.Errorf("%s has no setting %q: it has %s", name, setting.name, strings.Join(has, ", "))
		}
	}
	switch {
	case s.Steps < 0 || s.Patches < 0 || !(s.Step >= 0) || s.Confidence != nil && !(*s.Confidence >= 0):
		return errors.New("steps, step, patches and confidence can't be negative")
	case s.norm() != LInf && (name == "apgd" || name == "square"):
		return fmt.Errorf("%s works in the norm linf alone", name)
	case s.Surrogate == nil && DefaultSurrogate(name) != "":
		return fmt.Errorf("%s needs a surrogate, such as %s", name, DefaultSurrogate(name))
	case s.Eps != 0:
		return s.norm().check(s.Eps)
	}
	return nil
}

func or[T any](setting *T, otherwise T) T { return *cmp.Or(setting, &otherwise) }

func (s Settings) norm() Norm { return or(s.Norm, LInf) }

// ByName returns a method with its published settings, changed by s. The budget is 8/255 (SGM's is 16/255), or 1 in L2.
func ByName(name string, s Settings) (Attack, error) {
	name = strings.ToLower(name)
	if err := s.check(name); err != nil {
		return nil, err
	}
	a, err := s.build(name)
	if err != nil {
		return nil, err
	}
	if s.Surrogate != nil {
		a = Transfer{a, s.Surrogate}
	}
	return a, nil
}

func (s Settings) budget(linf float32) float32 {
	if s.norm() == L2 {
		return cmp.Or(s.Eps, 1)
	}
	return cmp.Or(s.Eps, linf)
}

func (s Settings) build(name string) (Attack, error) {
	eps := s.budget(8.0 / 255)
	switch name {
	case "fgsm":
		return s.ascent(NewFGSM(eps)), nil
	case "pgd":
		return s.ascent(NewPGD(eps)), nil
	case "mifgsm":
		return s.ascent(NewMIFGSM(eps)), nil
	case "difgsm":
		return s.ascent(NewDIFGSM(eps)), nil
	case "tifgsm":
		return s.ascent(NewTIFGSM(eps)), nil
	case "sgm":
		return s.ascent(NewSGM(s.budget(16.0 / 255))), nil
	case "se":
		return s.ascent(NewSE(eps)), nil
	case "tr":
		return s.ascent(NewTR(eps, s.Refiner)), s.Refiner.check(s.Surrogate.Info())
	case "apgd":
		a := NewAPGD(eps)
		dlr, err := isSecond("loss", s.Loss, "ce", "dlr")
		if dlr {
			a.Loss = "dlr"
		}
		a.Steps, a.StopEarly = cmp.Or(s.Steps, a.Steps), or(s.StopEarly, a.StopEarly)
		return a, err
	case "cw":
		c := NewCW()
		c.Steps, c.Rate = cmp.Or(s.Steps, c.Steps), cmp.Or(s.Step, c.Rate)
		c.Confidence, c.StopEarly = or(s.Confidence, c.Confidence), or(s.StopEarly, c.StopEarly)
		return c, nil
	case "deepfool":
		d := NewDeepFool()
		d.Steps = cmp.Or(s.Steps, d.Steps)
		return d, nil
	case "square":
		q := NewSquare(eps)
		q.Queries = cmp.Or(s.Steps, q.Queries)
		return q, nil
	case "igo":
		return s.igo()
	case "patch-fool":
		p := NewPatchFool()
		p.Patches, p.Rate = s.patches(), cmp.Or(s.Step, p.Rate)
		return p, nil
	default: // check has refused unknown names
		a := NewAttentionFool()
		a.Patches, a.Step = s.patches(), cmp.Or(s.Step, a.Step)
		return a, nil
	}
}

func (s Settings) ascent(p PGD) PGD {
	p.Norm, p.RandomStart, p.Steps = s.norm(), s.RandomStart, cmp.Or(s.Steps, p.Steps)
	p.Step = cmp.Or(s.Step, max(p.Step, p.Eps/float32(p.Steps)))
	if s.Target != nil {
		p.Targeted, p.Target = true, *s.Target
	}
	return p
}

func (s Settings) patches() Patches {
	p := defaultPatches
	p.Count, p.Steps, p.StopEarly = cmp.Or(s.Patches, p.Count), cmp.Or(s.Steps, p.Steps), or(s.StopEarly, p.StopEarly)
	return p
}

func (s Settings) igo() (Attack, error) {
	if len(s.TargetImages) == 0 {
		return nil, errors.New("igo needs a target image, or several to pick from")
	}
	g := NewIGO(s.TargetImages...)
	useAdam, err := isSecond("optimizer", s.Optimizer, "plain", "adam")
	if useAdam {
		g = g.WithAdam()
	}
	g.Steps, g.Rate = cmp.Or(s.Steps, g.Steps), cmp.Or(s.Step, g.Rate)
	return g, err
}

// isSecond reads a choice between two words, of which the first is the default.
func isSecond(setting, text, first, second string) (bool, error) {
	if text != "" && !strings.EqualFold(text, first) && !strings.EqualFold(text, second) {
		return false, fmt.Errorf("unknown %s %q: use %s or %s", setting, text, first, second)
	}
	return strings.EqualFold(text, second), nil
}
