package detect

import "github.com/vitshield/vitshield/nn"

// A Verdict is a guard's answer for one image. It vouches for the guard's own label on the guard's own pixels, not for another
// model's. Beside an error it is flagged, with label −1.
type Verdict struct {
	nn.Prediction
	// Flagged means that the image looks attacked, or hides another picture in its transparency.
	Flagged bool `json:"flagged"`
	// Blocked means that the policy blocks the image, or any part or rendering of it. The label stays that of the whole.
	Blocked bool `json:"blocked,omitempty"`
	// Reason says why the image was blocked, or else why it was flagged.
	Reason Reason `json:"reason,omitempty"`
	// Frame is the index of the frame of an animation that the verdict is about.
	Frame int `json:"frame,omitempty"`
	// PValue is the share of clean images that look at least as suspicious. It is never below 1/(calibration images + 1).
	PValue float64 `json:"p_value"`
	// Scores holds each detector's raw score. Keep scores and p-values from clients: they guide an attacker.
	Scores map[string]float64 `json:"scores"`
	// Recovered, set on an image that looks attacked, is the label that the guard's second views suggest: a hint, never a reason to accept.
	Recovered *nn.Prediction `json:"recovered,omitempty"`
	// Top holds the likeliest classes, if Options.Top asks for them.
	Top []nn.Prediction `json:"top,omitempty"`
}

// Passed reports whether the image was checked, and neither flagged nor blocked. It is false for a zero Verdict.
func (v Verdict) Passed() bool { return !v.Flagged && !v.Blocked && v.PValue > 0 }

// add records a reason, if there is one. The last to be added is the one that the verdict gives.
func (v *Verdict) add(r Reason) {
	switch {
	case r == "":
		return
	case r.Blocks():
		v.Blocked = true
	default:
		v.Flagged = true
	}
	v.Reason = r
}

// worseThan ranks a blocked frame above a flagged one, and frames that pass by their p-values.
func (v Verdict) worseThan(other Verdict) bool {
	if other.Passed() {
		return !v.Passed() || v.PValue < other.PValue
	}
	return v.Blocked && !other.Blocked
}

func refusal(err error) (Verdict, error) {
	return Verdict{Prediction: nn.Prediction{Label: -1}, Flagged: true}, err
}
