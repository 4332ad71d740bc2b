package detect

import "github.com/vitshield/vitshield/nn"

// A Verdict is a guard's answer for one image. It vouches for the guard's own label on the guard's own pixels, not for another
// model's. Beside an error it is flagged, with label −1.
type Verdict struct {
	nn.Prediction
	Flagged bool `json:"flagged"`
	// PValue is the share of clean images that look at least as suspicious. It is never below 1/(calibration images + 1).
	PValue float64 `json:"p_value"`
	// Scores holds each detector's raw score. Keep scores and p-values from clients: they guide an attacker.
	Scores map[string]float64 `json:"scores"`
	// Recovered, set on a flagged image, is the label that the guard's second views suggest: a hint, never a reason to accept.
	Recovered *nn.Prediction `json:"recovered,omitempty"`
}

// Passed reports whether the image was checked and not flagged. Unlike !Flagged, it is false for a zero Verdict.
func (v Verdict) Passed() bool { return !v.Flagged && v.PValue > 0 }

func refusal(err error) (Verdict, error) {
	return Verdict{Prediction: nn.Prediction{Label: -1}, Flagged: true}, err
}
