package mae

import (
	"fmt"
	"slices"

	"github.com/vitshield/vitshield/nn"
)

// Masks is a batch of masks that each hide the same number of patches.
type Masks struct {
	// Order holds, for one mask after another, every patch's number once: first the hidden ones, then the visible ones.
	Order []int
	// Hidden is at least one, and leaves at least one patch visible.
	Hidden int
}

// RandomMasks draws masks from t.Rand() that hide a share of the patches, rounded up. They live until the tape is rewound.
// A ratio that hides nothing or everything fails the tape.
func (m *Model) RandomMasks(t *nn.Tape, count int, ratio float64) Masks {
	k, random := m.masksInOrder(t, count, ratio), t.Rand()
	for order := range slices.Chunk(k.Order, m.Patches()) {
		random.Shuffle(len(order), func(i, j int) { order[i], order[j] = order[j], order[i] })
	}
	return k
}

func (m *Model) masksInOrder(t *nn.Tape, count int, ratio float64) Masks {
	patches := m.Patches()
	hidden, err := m.hiddenAt(ratio)
	t.Fail(err)
	k := Masks{t.Ints(count * patches), hidden}
	for i := range k.Order {
		k.Order[i] = i % patches
	}
	return k
}

// hiddenAt returns the number of patches that a ratio hides, as transformers rounds it, and 1 beside an error.
func (m *Model) hiddenAt(ratio float64) (int, error) {
	patches := m.Patches()
	if ratio > 0 && ratio < 1 {
		if visible := int(float64(patches) * (1 - ratio)); visible > 0 && visible < patches {
			return patches - visible, nil
		}
	}
	return 1, fmt.Errorf("a mask ratio of %g doesn't both hide and show some of the %d patches", ratio, patches)
}

func (k Masks) mustFit(patches, images int) {
	if k.Hidden < 1 || k.Hidden >= patches || len(k.Order)%patches != 0 || images != 1 && images != len(k.Order)/patches {
		panic(fmt.Sprintf("mae: masks of %d places, %d hidden in each, for %d images of %d patches", len(k.Order), k.Hidden, images, patches))
	}
}

// pick returns the patches at places lo to hi of each mask's order. patches is [B, patches, values], where B may be 1.
func (k Masks) pick(t *nn.Tape, patches nn.Tensor, lo, hi int) nn.Tensor {
	images, each := patches.Dim(0), patches.Dim(1)
	count := len(k.Order) / each
	rows := t.Ints(count * (hi - lo))[:0]
	for mask := range count {
		for _, patch := range k.Order[mask*each:][lo:hi] {
			rows = append(rows, mask%images*each+patch)
		}
	}
	return t.Gather(patches, rows).Reshape(count, hi-lo, patches.Dim(2))
}

// appendComplement appends one mask's order with its hidden and visible patches exchanged.
func appendComplement(dst, order []int, hidden int) []int {
	return append(append(dst, order[hidden:]...), order[:hidden]...)
}
