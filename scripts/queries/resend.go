package main

import "github.com/vitshield/vitshield/detect"

// resend sends an attacked image that is flagged at its first try again and again.
func resend(t *trial) any {
	var r struct {
		FirstTry   bool `json:"first_try"`
		WithMemory bool `json:"with_memory"`
		// Plain is the try that passed without a memory, or zero.
		Plain int `json:"plain"`
		Tries int `json:"tries"`
	}
	remembering := t.guard.WithMemory()
	r.FirstTry = t.passes(remembering, t.image)
	if r.FirstTry {
		return r
	}
	r.WithMemory = t.passes(remembering, t.image) // every later try is the same as this one

	var seen margins
	for r.Tries = 1; r.Tries < queries && r.Plain == 0 && !seen.hopeless(); {
		r.Tries++
		margin := t.margin(t.guard)
		if margin < 0 {
			r.Plain = r.Tries
		}
		seen.add(margin)
	}
	return r
}

// margin returns how far a fresh draw leaves the image past the threshold.
func (t *trial) margin(g *detect.Guard) float64 {
	defer t.tape.Rewind(t.tape.Mark())
	config := g.Config()
	margin := g.Margin(config.Evidence(t.tape, t.tape.Input(t.image, config.Model.Info().Preprocess)))
	return must(float64(margin.Data[0]), t.tape.Err())
}

type margins struct{ count, sum, squares float64 }

func (m *margins) add(margin float64) {
	m.count++
	m.sum += margin
	m.squares += margin * margin
}

// hopeless reports a mean that is over three deviations past the threshold, after eight tries or more. Giving up there can
// only undercount.
func (m *margins) hopeless() bool {
	mean := m.sum / m.count
	variance := m.squares/m.count - mean*mean
	return m.count >= 8 && mean*mean > 9*variance
}
