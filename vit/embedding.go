package vit

import (
	"cmp"
	"image"
	"math"

	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/pixels"
)

// An embedding turns images into the first block's tokens.
type embedding struct {
	patches    nn.Patches
	projection nn.Linear
	tokens     []*nn.Param // the prefix: class, distillation and registers, where the model has them
	positions  *nn.Param
	norm       nn.Norm // zero without PreNorm
	seen       int     // prefix tokens that the first block sees
	leading    int     // the first of those, which have positions

	stored       image.Point // the grid of positions, if they need resizing
	across, down pixels.Taps
}

func declareEmbedding(ps *nn.Params, c Config) embedding {
	e := embedding{patches: nn.Patches{Size: c.PatchSize, Mean: c.Mean, Std: c.Std}, stored: c.PositionGrid}
	e.projection.Weight = ps.ExactMatrix("patch_embed.proj.weight", c.Width, 3, c.PatchSize, c.PatchSize)
	if c.PreNorm {
		e.norm = ps.Norm("norm_pre", c.Width, c.Epsilon)
	} else {
		e.projection.Bias = ps.Values("patch_embed.proj.bias", c.Width)
	}
	if !c.NoClassToken {
		e.tokens = append(e.tokens, ps.Values("cls_token", 1, 1, c.Width))
	}
	if c.DistillationToken {
		e.tokens = append(e.tokens, ps.Values("dist_token", 1, 1, c.Width))
	}
	if c.Registers > 0 {
		e.tokens = append(e.tokens, ps.Values("reg_token", 1, c.Registers, c.Width))
	}
	if c.ClassLayers == 0 {
		e.seen, e.leading = c.prefix(), c.prefix()-c.Unplaced
	}
	grid := c.grid()
	stored := cmp.Or(e.stored, grid)
	e.positions = ps.Values("pos_embed", 1, e.leading+stored.X*stored.Y, c.Width)
	taps := bicubicTaps
	if c.SmoothPositions {
		taps = pixels.Bicubic.Taps
	}
	e.across, e.down = taps(stored.X, grid.X), taps(stored.Y, grid.Y)
	return e
}

func (e *embedding) forward(t *nn.Tape, x nn.Tensor) nn.Tensor {
	for axis := 1; axis <= 2; axis++ {
		x = t.Slice(x, axis, 0, x.Dim(axis)-x.Dim(axis)%e.patches.Size)
	}
	tokens := t.Linear(t.Patchify(x, e.patches), e.projection) // [B, patches, width]
	if e.seen > 0 {
		tokens = t.Concat(1, e.prefix(t, x.Dim(0)), tokens)
	}
	return normalize(t, t.Add(tokens, e.allPositions(t)), e.norm)
}

// prefix returns the tokens that come before the patches, [batch, prefix, width].
func (e *embedding) prefix(t *nn.Tape, batch int) nn.Tensor {
	tokens := t.Param(e.tokens[0])
	for _, next := range e.tokens[1:] {
		tokens = t.Concat(1, tokens, t.Param(next))
	}
	return t.Repeat(tokens, batch)
}

// allPositions gives zeros to the tokens that have no position.
func (e *embedding) allPositions(t *nn.Tape) nn.Tensor {
	stored := e.resizedPositions(t)
	if e.seen == e.leading {
		return stored
	}
	rest := t.Concat(1, t.Zeros(1, e.seen-e.leading, stored.Dim(2)), t.Slice(stored, 1, e.leading, stored.Dim(1)))
	if e.leading == 0 {
		return rest
	}
	return t.Concat(1, t.Slice(stored, 1, 0, e.leading), rest)
}

// resizedPositions resizes on the tape, which costs little beside a pass and lets training reach the stored positions.
func (e *embedding) resizedPositions(t *nn.Tape) nn.Tensor {
	all := t.Param(e.positions)
	if e.stored == (image.Point{}) {
		return all
	}
	width := all.Dim(2)
	grid := t.Slice(all, 1, e.leading, all.Dim(1)).Reshape(e.stored.Y, e.stored.X, width)
	grid = t.Resample(t.Resample(grid, 1, e.across), 0, e.down)
	grid = grid.Reshape(1, len(grid.Data)/width, width)
	if e.leading == 0 {
		return grid
	}
	return t.Concat(1, t.Slice(all, 1, 0, e.leading), grid)
}

// bicubicTaps is PyTorch's bicubic interpolation. Unlike Pillow's it has a = −0.75, repeats the border and never widens.
func bicubicTaps(in, out int) pixels.Taps {
	const a, stride = -0.75, 4
	taps := pixels.Taps{Start: make([]int, out), Count: make([]int, out), Weights: make([]float32, out*stride), Stride: stride}
	inside := func(i int) int { return min(max(i, 0), in-1) }
	for i := range out {
		centre := (float64(i)+0.5)*float64(in)/float64(out) - 0.5
		first := int(math.Floor(centre)) - 1
		taps.Start[i], taps.Count[i] = inside(first), inside(first+stride-1)-inside(first)+1
		for j := first; j < first+stride; j++ {
			d := math.Abs(float64(j) - centre)
			weight := ((a+2)*d-(a+3))*d*d + 1
			if d > 1 {
				weight = a * (((d-5)*d+8)*d - 4)
			}
			taps.Weights[i*stride+inside(j)-taps.Start[i]] += float32(weight)
		}
	}
	return taps
}
