package nn

import "math"

// Adam holds the settings of the AdamW optimiser. It keeps no state: the caller owns the moments.
type Adam struct {
	// Rate is the step size, Beta1 and Beta2 are the decay of the two moments, Epsilon keeps the
	// divisor above zero, and Decay is the decoupled weight decay.
	Rate, Beta1, Beta2, Epsilon, Decay float32
}

// DefaultAdam returns the usual settings at the given rate, without weight decay.
func DefaultAdam(rate float32) Adam {
	return Adam{Rate: rate, Beta1: 0.9, Beta2: 0.999, Epsilon: 1e-8}
}

// Step moves values one step down the gradient and updates the moments m and v, which start at
// zero. The four slices have one length, and step counts from 1.
func (a Adam) Step(values, grad, m, v []float32, step int) {
	// Both bias corrections are folded into the rate and epsilon, which saves a division per value.
	root := math.Sqrt(1 - math.Pow(float64(a.Beta2), float64(step)))
	rate := float32(float64(a.Rate) * root / (1 - math.Pow(float64(a.Beta1), float64(step))))
	epsilon := a.Epsilon * float32(root)
	keep := 1 - a.Rate*a.Decay

	grad, m, v = grad[:len(values)], m[:len(values)], v[:len(values)]
	for i, g := range grad {
		mean := a.Beta1*m[i] + (1-a.Beta1)*g
		square := a.Beta2*v[i] + (1-a.Beta2)*g*g
		m[i], v[i] = mean, square
		values[i] = keep*values[i] - rate*mean/(float32(math.Sqrt(float64(square)))+epsilon)
	}
}
