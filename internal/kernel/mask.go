package kernel

import "math/bits"

// laneBits picks each lane's bit out of a word.
var laneBits = [16]uint32{1, 1 << 1, 1 << 2, 1 << 3, 1 << 4, 1 << 5, 1 << 6, 1 << 7, 1 << 8, 1 << 9, 1 << 10, 1 << 11, 1 << 12, 1 << 13, 1 << 14, 1 << 15}

// ScaleWhere multiplies dst[i][j] by a finite factor where bit j of words[i] is set, and then adds plus, if that has data.
// dst has at most 64 columns.
func ScaleWhere(dst, plus Matrix, words []uint64, factor float32) {
	if dst.Cols > 64 || len(words) != dst.Rows {
		panic("kernel: ScaleWhere needs a word for each row, and a bit for each column")
	}
	switch {
	case plus.Data == nil && elementwise(dst):
		active.scaleWhere(dst, plus, words, laneBits[:], factor)
	case plus.Data != nil && elementwise(dst, plus):
		active.scaleWhereAdd(dst, plus, words, laneBits[:], factor)
	}
}

func scaleWhereGo(dst, plus Matrix, words []uint64, _ []uint32, factor float32) {
	for i, word := range words {
		row := dst.Row(i)
		for word &= 1<<dst.Cols - 1; word != 0; word &= word - 1 {
			row[bits.TrailingZeros64(word)] *= factor
		}
		if plus.Data != nil {
			for j, v := range plus.Row(i) {
				row[j] += v
			}
		}
	}
}
