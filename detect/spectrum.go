package detect

import (
	"github.com/vitshield/vitshield/nn"
)

// Stored fits depend on every number in this file, and on the order of the features.
const (
	blockSide = 8
	blockArea = blockSide * blockSide
	bands     = 10
	// wavePairs counts a block's waves but the flat one, taking each together with its transpose.
	wavePairs = blockSide*(blockSide+1)/2 - 1
	// energyFloor, in squared 8-bit levels, is about what rounding adds to a flat block.
	energyFloor  = 0.1
	spectrumSize = 2*3*bands + (3+2)*bands + 3*wavePairs
)

// spectrum describes an image's texture, [spectrumSize], from the cosine waves of its 8×8 blocks in three colours.
func spectrum(t *nn.Tape, x nn.Tensor) nn.Tensor {
	for axis := 1; axis <= 2; axis++ {
		x = t.Slice(x, axis, 0, x.Dim(axis)/blockSide*blockSide)
	}
	f, err := loadFilters()
	if t.Fail(err); t.Err() != nil {
		return t.Zeros(spectrumSize)
	}
	const level = 1.0 / 255
	mark := t.Mark()
	blocks := t.Patchify(x, nn.Patches{Size: blockSide, Mean: [3]float32{0.5, 0.5, 0.5}, Std: [3]float32{level, level, level}})
	waves := t.Linear(blocks, f.waves).Reshape(blocks.Dim(1), 3, blockArea)
	squares := t.Mul(waves, waves)
	energy := t.Shift(t.Linear(squares, f.bands), energyFloor) // [blocks, 3, bands]
	return t.Release(mark, t.Concat(0, strength(t, energy), f.coherence(t, waves, energy), f.shape(t, squares)))
}

// strength averages each band's energy over the blocks in two ways. A perturbation lifts the smoothest blocks, which lead the
// harmonic mean, far more than the roughest, which lead the arithmetic one.
func strength(t *nn.Tape, energy nn.Tensor) nn.Tensor {
	return t.Log(t.Concat(0, t.Mean(t.Reciprocal(energy), 0), t.Mean(energy, 0))).Reshape(2 * 3 * bands)
}

// coherence says how closely the colours move together in each band. Within a block of a photograph they lie near one line,
// however colourful it is, and a perturbation takes them off it.
func (f *filters) coherence(t *nn.Tape, waves, energy nn.Tensor) nn.Tensor {
	next := func(x nn.Tensor) nn.Tensor { return t.Concat(1, t.Slice(x, 1, 1, 3), t.Slice(x, 1, 0, 1)) }
	product := func(x nn.Tensor) nn.Tensor { return t.Mul(t.Index(x, 1, 0), t.Mul(t.Index(x, 1, 1), t.Index(x, 1, 2))) }
	correlation := t.Div(t.Linear(t.Mul(waves, next(waves)), f.bands), t.Sqrt(t.Mul(energy, next(energy))))
	squared := t.Mul(correlation, correlation)
	// This is the determinant of the three colours' correlations, which is zero if they lie in a plane, and a floor.
	volume := t.Shift(t.Sub(t.Scale(product(correlation), 2), t.Sum(squared, 1)), 1+0.003)
	// That of their covariances is so much larger in a pasted patch that one patch leads the mean.
	peak := t.Log(t.Mean(t.Mul(volume, product(energy)), 0))
	return t.Concat(0, t.Mean(squared, 0).Reshape(3*bands), t.Mean(t.Log(volume), 0), peak)
}

// shape gives each wave's share of a block's fine detail, averaged so that faint blocks count as much as bold ones. Sensor
// noise is even across the waves, and an attack favours those that the model is most alive to.
func (f *filters) shape(t *nn.Tape, squares nn.Tensor) nn.Tensor {
	blocks := squares.Dim(0)
	detail := t.Linear(squares, f.detail).Reshape(1, blocks, 3*wavePairs)
	total := t.Shift(t.Mean(detail, 2), 0.5)
	return t.Log(t.Shift(t.Scale(t.WeightedSum(t.Reciprocal(total), detail), 1/float32(blocks)), 0.01)).Reshape(3 * wavePairs)
}
