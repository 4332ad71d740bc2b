package adaptive

import (
	"errors"

	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/nn"
)

// checkModel refuses another model than the guard's, on which success would be judged wrongly.
func checkModel(g *detect.Guard, m nn.Model) error {
	if g == nil {
		return errors.New("an adaptive attack needs a guard")
	}
	own, given := g.Config().Model.Info(), m.Info()
	if own.ID != given.ID || own.Hooks != given.Hooks || own.Precision != given.Precision || own.Preprocess != given.Preprocess {
		return errors.New("an adaptive attack must be run on the guard's own model, Config().Model, with any shield on it")
	}
	return nil
}
