package spec

import (
	"cmp"

	"github.com/vitshield/vitshield/eval"
)

// A Plan is a suite in words. Whatever is left nil comes from [Default], so the zero Plan is the default suite. The keys are
// the flags of "vitshield eval".
type Plan struct {
	Attacks    List `key:"attack" help:"an attack's spec (default a suite of them, adaptive included)"`
	Detectors  List `key:"detector" help:"a detector's spec; the summary is about the first (default the presets default and vitguard)"`
	Defences   List `key:"defence" help:"a defence's spec (default jpeg)"`
	FitAttacks List `key:"fit-attack" help:"the spec of an attack that kdbu, lid and mscn learn from (default fgsm and pgd)"`
	Budgets    List `key:"eps" help:"budgets, such as 2/255,8/255, for each --attack that has a budget and sets none"`

	At string `key:"at" oneof:"file input" help:"file: attack the file's own pixels, through the resize; input: what the model sees (default file)"`

	Test        *int `key:"test-images" min:"1" help:"the most clean images to test on (default 100 to 200, by the model's size)"`
	Calibration *int `key:"calibration-images" min:"1" help:"the most images to calibrate on (default 299)"`
	Fit         *int `key:"fit-images" min:"0" help:"the most images for detectors that learn (default 150)"`
	Harmless    *int `key:"harmless-images" min:"0" help:"test images to check after each harmless change (default 30 to 40)"`
	Timed       *int `key:"timed-images" min:"0" help:"test images to time each detector on (default 9)"`
	Recovered   *int `key:"recovered-images" min:"0" help:"successes of each attack whose recovered label is checked (default 10)"`
	Tricked     *int `key:"tricked-images" min:"0" help:"blocked test images that each trick disguises, under a policy (default 30 to 35)"`

	// These hold for an attack that sets none of its own: see [eval.Attack].
	Images    *int `key:"attack-images" min:"0" help:"test images for each attack; 0 is all (default 15 to 35, or all with --successes)"`
	Successes int  `key:"successes" min:"0" help:"stop each attack once it has fooled the model this often (default never)"`
	Tries     int  `key:"tries" min:"0" help:"times that an attacker may send an image (default 10, and 100 for adaptive attacks)"`
}

// or fills in what a plan leaves open from another.
func (p Plan) or(other Plan) Plan {
	if p.Successes > 0 {
		other.Images = new(0)
	}
	for own, others := range map[*List]List{
		&p.Attacks: other.Attacks, &p.Detectors: other.Detectors, &p.Defences: other.Defences, &p.FitAttacks: other.FitAttacks,
	} {
		if *own == nil {
			*own = others
		}
	}
	for own, others := range map[**int]*int{
		&p.Test: other.Test, &p.Calibration: other.Calibration, &p.Fit: other.Fit, &p.Harmless: other.Harmless,
		&p.Timed: other.Timed, &p.Recovered: other.Recovered, &p.Tricked: other.Tricked, &p.Images: other.Images,
	} {
		*own = cmp.Or(*own, others)
	}
	return p
}

func (p Plan) sizes() eval.Sizes {
	return eval.Sizes{
		Fit: *p.Fit, Calibration: *p.Calibration, Test: *p.Test,
		Harmless: *p.Harmless, Timed: *p.Timed, Recovered: *p.Recovered, Tricked: *p.Tricked,
	}
}
