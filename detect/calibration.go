package detect

import "errors"

// A Calibration holds the scores of clean images, and no pixels. It is bound to the weights, preprocessing and detector settings
// that made it, and serves any rate of false alarms that its number of images supports. It is immutable.
type Calibration struct {
	binding binding
	preset  *Preset
	policy  Policy
	scores  [][]float32 // by detector, then by image
	// alone, if set, calibrates the same guard without its witness.
	alone *Calibration
}

// Images returns the number of clean images.
func (c *Calibration) Images() int { return len(c.scores[0]) }

// Preset returns the settings that the calibration was made with, or false if it was made from a Config of the user's own.
func (c *Calibration) Preset() (Preset, bool) {
	if c.preset == nil {
		return Preset{}, false
	}
	return *c.preset, true
}

// Policy returns the policy that the calibration was made under, which a guard follows unless it is given another.
func (c *Calibration) Policy() Policy { return c.policy.Or(Policy{}) }

// CheckModel returns ErrMismatch unless the calibration was made for this classifier and shield.
func (c *Calibration) CheckModel(m Models) error {
	model, err := m.Shielded()
	if err != nil {
		return err
	}
	return c.binding.check(c.binding.of(model))
}

// For returns the calibration that serves these models. One that was made with a witness holds a second, for the best
// guard that needs none, and that one serves if m has no witness. The name of its preset ends in "-alone".
func (c *Calibration) For(m Models) *Calibration {
	if m.Witness == nil && c.alone != nil {
		return c.alone
	}
	return c
}

// Guard returns a guard with the preset of the calibration [Calibration.For] these models.
func (c *Calibration) Guard(m Models, o Options) (*Guard, error) {
	c = c.For(m)
	if c.preset == nil {
		return nil, errOwnDetectors
	}
	config, err := c.preset.Config(m)
	if err != nil {
		return nil, err
	}
	return New(config, c, o)
}

var errOwnDetectors = errors.New("the calibration was made from a Config and not a Preset: pass that Config to detect.New")
