package kernel

import (
	"math"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestQuantizeRow(t *testing.T) {
	eachPath(t, func(t *testing.T) {
		src := make([]float32, 19)
		copy(src, []float32{-254, 1, 3, 5, -3, 253.5})
		copy(src[16:], []float32{1, 3, 254})
		want := []int8{-127, 0, 2, 2, -2, 127, 16: 0, 2, 127} // ties go to even
		got := make([]int8, len(src))
		if scale := QuantizeRow(got, src); scale != 2 || !cmp.Equal(got, want) {
			t.Errorf("got %v times %v, want 2 times %v", scale, got, want)
		}
		fill(vector(src), 1e-40)
		if scale := QuantizeRow(got, src); scale != 0 || !cmp.Equal(got, make([]int8, len(src))) {
			t.Errorf("a vanishing row is %v times %v", scale, got)
		}
	})
}

func TestQuantizingTwiceChangesNothing(t *testing.T) {
	eachPath(t, func(t *testing.T) {
		rows := guarded(t, 1, 240, 37)
		first, second := make([]int8, rows.Cols), make([]int8, rows.Cols)
		for i := range rows.Rows {
			row := rows.Row(i)
			Scale(row, row, float32(math.Ldexp(1, i-120)))
			scale := QuantizeRow(first, row)
			for j, q := range first {
				row[j] = scale * float32(q)
			}
			if again := QuantizeRow(second, row); again != scale || !cmp.Equal(first, second) {
				t.Fatalf("%v times %v became %v times %v", scale, first, again, second)
			}
		}
	})
}

func TestActivationsUseEveryLevel(t *testing.T) {
	eachPath(t, func(t *testing.T) {
		// Both ends round upwards, to a span of 256 unless the top is clamped.
		src, got := make([]float32, 17), make([]int8, 17)
		src[0], src[1], src[16] = -1.5, 253.5, 253.5
		scales, zeros := make([]float32, 1), make([]int32, 1)
		new(quantizer).activations(got, 0, vector(src), scales, zeros, false)
		scale, zero := scales[0], zeros[0]
		if scale != 1 || zero != -126 || got[0] != -128 || got[1] != 127 || got[2] != -126 || got[16] != 127 {
			t.Errorf("got %v times (%v - %v)", scale, got, zero)
		}
	})
}

func TestBF16RoundsToNearestEven(t *testing.T) {
	cases := map[uint32]uint16{
		0x3f808000: 0x3f80, 0x3f818000: 0x3f82, 0x3f808001: 0x3f81, 0xbf807fff: 0xbf80,
		0x7f7fffff: 0x7f80, 0xff800000: 0xff80, // to and from infinity
		0x7f800001: 0x7fc0, 0x7fffffff: 0x7fff, // NaN stays NaN
		0x807fffff: 0x8000, // subnormal
	}
	eachPath(t, func(t *testing.T) {
		src, dst := dense(1, 1), dense(1, 1)
		for bits, want := range cases {
			view[int32](src.Data)[0] = int32(bits)
			for _, round := range []func(dst, src Matrix){active.roundRows, active.pairRows} {
				round(dst, src)
				if got := view[uint16](dst.Data); got[0] != want || got[1] != 0 {
					t.Errorf("%08x became %04x, want %04x and 0", bits, got, want)
				}
			}
		}
	})
}
