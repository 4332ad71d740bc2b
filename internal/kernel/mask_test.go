package kernel

import "testing"

func TestScaleWhere(t *testing.T) {
	words := []uint64{0, 1<<64 - 1, 1 << 63, 0x9e3779b97f4a7c15, 0x0123456789abcdef}
	eachPath(t, func(t *testing.T) {
		for cols := 1; cols <= 64; cols++ {
			for _, plus := range []Matrix{{}, guarded(t, 2, len(words), cols)} {
				got := guarded(t, 1, len(words), cols)
				before := clone(got)
				ScaleWhere(got, plus, words, 0.1)
				expect(t, "ScaleWhere", got, 0, func(i, j int) float64 {
					want := before.Row(i)[j]
					if words[i]>>j&1 != 0 {
						want = float32(want * 0.1)
					}
					if plus.Data != nil {
						want += plus.Row(i)[j]
					}
					return float64(want)
				})
			}
		}
	})
}
