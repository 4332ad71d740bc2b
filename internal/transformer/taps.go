package transformer

import "github.com/vitshield/vitshield/nn"

// taps is a probe at one layer.
type taps struct {
	t     *nn.Tape
	probe nn.Probe
	layer int
}

func (at taps) needs(k nn.Kind) bool {
	return at.probe.Needs(nn.Site{Kind: k, Layer: at.layer}) != nn.Nothing
}

func (at taps) tap(k nn.Kind, x nn.Tensor) nn.Tensor {
	return at.probe.Tap(at.t, nn.Site{Kind: k, Layer: at.layer}, x)
}

// fold returns the layer that feeds a site with the hook's mask on it, and whether that leaves the hook nothing more to do there.
func (at taps) fold(k nn.Kind, l nn.Linear) (nn.Linear, bool) {
	l.Mask = at.probe.Mask(nn.Site{Kind: k, Layer: at.layer})
	return l, l.Mask != nil || !at.needs(k)
}

// linear returns Linear(x) as the hook leaves it.
func (at taps) linear(k nn.Kind, x nn.Tensor, l nn.Linear) nn.Tensor {
	if l, folded := at.fold(k, l); folded {
		return at.t.Linear(x, l)
	}
	return at.tap(k, at.t.Linear(x, l))
}

// needAllTokens leaves out QKV, which is always computed whole.
func (at taps) needAllTokens() bool {
	for k := nn.Scores; k <= nn.Block; k <<= 1 {
		if Sites&k != 0 && at.probe.Needs(nn.Site{Kind: k, Layer: at.layer}) == nn.AllTokens {
			return true
		}
	}
	return false
}

// addBranch returns residual + scale·Linear(x), with the site after the Linear. scale may be nil.
func (at taps) addBranch(k nn.Kind, residual, x nn.Tensor, l nn.Linear, scale *nn.Param) nn.Tensor {
	t := at.t
	if l, folded := at.fold(k, l); folded && scale == nil {
		return t.LinearAdd(x, l, residual)
	}
	branch := at.linear(k, x, l)
	if scale != nil {
		branch = t.Mul(branch, t.Param(scale))
	}
	return t.Add(residual, branch)
}
