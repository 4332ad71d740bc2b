package nn

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
)

// distinctTensor returns values that lie further from zero, and from each other, than a finite difference reaches.
func distinctTensor(shape ...int) Tensor {
	data := make([]float32, product(shape))
	for i, rank := range rand.New(rand.NewPCG(3, 4)).Perm(len(data)) {
		data[i] = (float32(rank-len(data)/2) + 0.5) / 64
	}
	return FromSlice(data, shape...)
}

// directConv is the definition of a padded convolution.
func directConv(x Tensor, l Linear, stride int) (y []float32) {
	height, width, in, size := x.Dim(1), x.Dim(2), x.Dim(3), l.Weight.Shape()[1]
	for image := range x.Dim(0) {
		for row := 0; row < height; row += stride {
			for col := 0; col < width; col += stride {
				for out, sum := range l.Bias.data {
					for i, w := range l.Weight.data[out*size*size*in:][:size*size*in] {
						r, c := row+i/in/size-size/2, col+i/in%size-size/2
						if r >= 0 && r < height && c >= 0 && c < width {
							sum += w * x.Item(image)[(r*width+c)*in+i%in]
						}
					}
					y = append(y, sum)
				}
			}
		}
	}
	return y
}

func TestConv(t *testing.T) {
	for _, c := range []struct{ size, stride, in int }{{1, 1, 3}, {1, 2, 3}, {3, 1, 12}, {3, 2, 2}, {7, 2, 3}} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			var ps Params
			l, x := ps.Linear("conv", 4, c.size, c.size, c.in), randomTensor(1, 2, 5, 6, c.in)
			mustLoad(t, &ps, LoadOptions{Precision: F32, Trainable: true})
			tape := NewTape(t.Context())
			tape.Train(ps.All())
			y := tape.Conv(x, l, c.stride)
			wantClose(t, "values", directConv(x, l, c.stride), y.Data, 1e-5)

			residual := randomTensor(2, y.Shape()...)
			checkGradients(t, func(t *Tape, in []Tensor) Tensor { return t.ConvAdd(in[0], l, c.stride, in[1]) }, x, residual)
			if err := tape.Backward(weighted(tape, y)); err != nil {
				t.Fatal(err)
			}
			for _, p := range ps.All() {
				checkSlopes(t, p.data, tape.Grad(tape.Param(p)).Data, func(*Tape) Tensor {
					return FromSlice(directConv(x, l, c.stride), y.Shape()...)
				})
			}
		})
	}
}

// An untracked convolution of many windows takes them a few at a time.
func TestLargeConv(t *testing.T) {
	for _, c := range []struct{ size, stride int }{{1, 1}, {1, 2}, {3, 1}, {7, 2}} {
		var ps Params
		l, x := ps.Linear("conv", 5, c.size, c.size, 3), randomTensor(1, 2, 43, 39, 3)
		mustLoad(t, &ps, LoadOptions{Precision: F32, Trainable: true})
		tape := NewTape(t.Context())
		residual := randomTensor(2, 2, ceilDiv(43, c.stride), ceilDiv(39, c.stride), 5)
		want := directConv(x, l, c.stride)
		for i := range want {
			want[i] = max(0, want[i]+residual.Data[i])
		}
		wantClose(t, fmt.Sprint(c), want, tape.ConvAdd(x, l.Then(ReLU), c.stride, residual).Data, 1e-5)
		wantClose(t, fmt.Sprint(c, " tracked"), want, tape.ConvAdd(tape.Watch(x), l.Then(ReLU), c.stride, residual).Data, 1e-5)
	}
}

// A tracked input takes the plain product, which TestConv holds to the definition.
func TestWinogradConv(t *testing.T) {
	var ps Params
	l, x := ps.Linear("conv", 70, 3, 3, 128), randomTensor(1, 2, 13, 12, 128)
	mustLoad(t, &ps, LoadOptions{Precision: F32})
	tape, residual := NewTape(t.Context()), randomTensor(2, 2, 13, 12, 70)
	wantClose(t, "plain", tape.Conv(tape.Watch(x), l, 1).Data, tape.Conv(x, l, 1).Data, 1e-4)
	l = l.Then(ReLU)
	wantClose(t, "fused", tape.ConvAdd(tape.Watch(x), l, 1, residual).Data, tape.ConvAdd(x, l, 1, residual).Data, 1e-4)
	if l.Weight.tiled == nil {
		t.Error("the layer no longer suits the method")
	}
}

func TestMaxPool(t *testing.T) {
	tape := NewTape(t.Context())
	x := tape.Watch(FromSlice([]float32{-9, -2, -2, -7, -8, -6, -4, -5, -3}, 1, 3, 3, 1))
	y := tape.MaxPool(x, 3, 2)
	wantClose(t, "values, which padding must not win", []float32{-2, -2, -4, -3}, y.Data, 0)
	if err := tape.Backward(y); err != nil {
		t.Fatal(err)
	}
	wantClose(t, "gradient, with a tie", []float32{0, 2, 0, 0, 0, 0, 1, 0, 1}, tape.Grad(x).Data, 0)

	for _, shape := range [][]int{{2, 5, 4, 3}, {1, 2, 3, poolChannels + 1}} {
		checkGradients(t, func(t *Tape, in []Tensor) Tensor { return t.MaxPool(in[0], 3, 2) }, distinctTensor(shape...))
	}
}

func TestReLU(t *testing.T) {
	y := NewTape(t.Context()).ReLU(FromSlice([]float32{-1, 0, 2, -float32(math.NaN())}, 4))
	wantClose(t, "values", []float32{0, 0, 2}, y.Data[:3], 0)
	if !math.IsNaN(float64(y.Data[3])) {
		t.Errorf("ReLU hid a NaN as %v", y.Data[3])
	}
	checkGradients(t, func(t *Tape, in []Tensor) Tensor { return t.ReLU(in[0]) }, distinctTensor(4, 10))
}
