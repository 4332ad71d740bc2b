package spec

import "github.com/vitshield/vitshield/eval"

// A Plan is a suite in words. Start from [Default].
type Plan struct {
	Detectors, Attacks, Defences []string
	// FitAttacks make the images that supervised detectors learn from.
	FitAttacks []string
	Sizes      eval.Sizes
	// Images, Successes and Tries are those of an attack that sets none of its own: see [eval.Attack]. Zero Tries means 10,
	// or 100 for an attack that adapts.
	Images, Successes, Tries int
}

// A List is one of a plan's lists, by the name of its flag.
type List struct {
	Name  string
	Specs *[]string
}

// Lists returns the plan's lists.
func (p *Plan) Lists() []List {
	return []List{{"attack", &p.Attacks}, {"detector", &p.Detectors}, {"defence", &p.Defences}, {"fit-attack", &p.FitAttacks}}
}

// A Count is one of a plan's numbers, by the name of its flag.
type Count struct {
	Name  string
	Value *int
}

// Counts returns the plan's numbers.
func (p *Plan) Counts() []Count {
	return []Count{
		{"test-images", &p.Sizes.Test}, {"calibration-images", &p.Sizes.Calibration}, {"fit-images", &p.Sizes.Fit},
		{"harmless-images", &p.Sizes.Harmless}, {"timed-images", &p.Sizes.Timed}, {"recovered-images", &p.Sizes.Recovered},
		{"attack-images", &p.Images}, {"successes", &p.Successes}, {"tries", &p.Tries},
	}
}
