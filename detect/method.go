package detect

import (
	"errors"

	"github.com/vitshield/vitshield/internal/setting"
	"github.com/vitshield/vitshield/mae"
	"github.com/vitshield/vitshield/neuroshield"
	"github.com/vitshield/vitshield/nn"
)

// A Method is the settings of one way to guard a model. A calibration stores it as JSON, so its exported fields must
// hold all that it needs. [Open] takes the methods that aren't built in.
//
// A method that reads more than the classifier also has a method Needs() [Needs].
type Method interface {
	// Kind is the key under which the settings are stored.
	Kind() string
	// Build returns the detectors. Any shield is on m.Classifier already.
	Build(m Models) (Config, error)
}

// Presets returns the table of the built-in methods, by the names that users give them.
func Presets() setting.Table[Method] {
	return setting.Table[Method]{
		{Name: "default", Help: "a score that is fitted to the model, and a witness", New: func() Method { return new(DefaultLearned()) }},
		{Name: "strict", Help: "default, and the dissent of eight rough views", New: func() Method { return new(StrictLearned()) }},
		{Name: "vitguard", Help: "the detector of the ViTGuard paper", New: func() Method { return new(DefaultViTGuard()) }},
		{Name: "patch", Help: "a guarantee against one square patch", New: func() Method { return new(DefaultPatch()) }},
	}
}

// Needs lists the models that a method reads besides the classifier.
type Needs struct{ MAE, Saliency, Witness bool }

// Models is what a method runs on. Only Classifier is always needed: see [Preset.Needs].
type Models struct {
	Classifier nn.Model
	MAE        *mae.Model
	Saliency   nn.Model
	// Witness, if set, is a second and smaller classifier, best of another architecture. The presets default and strict
	// catch more with one. It needn't have the classifier's classes: calibrating teaches it those.
	Witness nn.Model
	// Shield, if set, is put on the classifier.
	Shield *neuroshield.Shield
}

// Shielded returns the classifier, with the shield on it if there is one.
func (m Models) Shielded() (nn.Model, error) {
	switch {
	case m.Classifier == nil:
		return nil, errors.New("a guard needs a model")
	case m.Shield == nil:
		return m.Classifier, nil
	}
	return m.Shield.Wrap(m.Classifier)
}

// wearingShield returns the models as a Method takes them.
func (m Models) wearingShield() (_ Models, err error) {
	m.Classifier, err = m.Shielded()
	m.Shield = nil
	return m, err
}
