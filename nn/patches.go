package nn

// Patches describes how an image is cut into square patches, and how their values are normalised and ordered.
type Patches struct {
	Size      int
	Mean, Std [3]float32
	// ChannelsLast orders a patch as (row, column, channel), as an MAE predicts it; otherwise the order is
	// (channel, row, column), as a convolution's weights are.
	ChannelsLast bool
}

// A patchOp moves values between an image and its patches, in either direction, as value·gain + offset for each channel.
type patchOp struct {
	Patches
	x            Tensor
	width        int
	toPatches    bool
	gain, offset [3]float32
	dst, src     []float32
}

// Patchify normalises images of shape [B,H,W,3] and cuts them into [B, patches, 3·size²], row by row.
func (t *Tape) Patchify(x Tensor, p Patches) Tensor {
	fits := x.shape.rank == 4 && x.Dim(3) == 3 && x.Dim(1)%p.Size == 0 && x.Dim(2)%p.Size == 0
	mustFit(fits, "Patchify", x.shape, shapeOf(p.Size, p.Size, 3))
	o := hold(t, patchOp{Patches: p, x: x, width: x.Dim(2), toPatches: true})
	for c := range 3 {
		o.gain[c], o.offset[c] = 1/p.Std[c], -p.Mean[c]/p.Std[c]
	}
	y := t.Empty(x.Dim(0), x.Dim(1)/p.Size*(x.Dim(2)/p.Size), 3*p.Size*p.Size)
	o.move(t, y.Data, x.Data)
	return t.record(y, o, x)
}

// Unpatchify undoes Patchify, normalisation included.
func (t *Tape) Unpatchify(x Tensor, p Patches, height, width int) Tensor {
	y := t.Empty(x.Dim(0), height, width, 3)
	fits := len(y.Data) == len(x.Data) && x.Dim(-1) == 3*p.Size*p.Size && width%p.Size == 0 && height%p.Size == 0
	mustFit(fits, "Unpatchify", x.shape, y.shape)
	o := hold(t, patchOp{Patches: p, x: x, width: width, gain: p.Std, offset: p.Mean})
	o.move(t, y.Data, x.Data)
	return t.record(y, o, x)
}

func (o *patchOp) backward(t *Tape, grad []float32) {
	back := hold(t, patchOp{Patches: o.Patches, width: o.width, toPatches: !o.toPatches, gain: o.gain})
	back.move(t, t.gradientFor(o.x), grad)
}

func (o *patchOp) move(t *Tape, dst, src []float32) {
	o.dst, o.src = dst, src
	split(t, len(dst)/(3*o.width), o.Size, o, (*patchOp).moveRows)
}

// moveRows handles some rows of pixels, numbered across the batch.
func (o *patchOp) moveRows(_ *worker, lo, hi int) {
	size, across := o.Size, o.width/o.Size
	channelStep, pixelStep := size*size, 1
	if o.ChannelsLast {
		channelStep, pixelStep = 1, 3
	}
	for row := lo; row < hi; row++ {
		for patch := range across {
			for c := range 3 {
				from, fromStep := (row*o.width+patch*size)*3+c, 3
				to, toStep := (row/size*across+patch)*3*size*size+c*channelStep+row%size*size*pixelStep, pixelStep
				if !o.toPatches {
					from, fromStep, to, toStep = to, toStep, from, fromStep
				}
				dst, src, gain, offset := o.dst[to:], o.src[from:], o.gain[c], o.offset[c]
				for i := range size {
					dst[i*toStep] = float32(src[i*fromStep]*gain) + offset // rounded twice on arm64 too
				}
			}
		}
	}
}
