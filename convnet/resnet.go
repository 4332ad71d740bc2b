// Package convnet holds ResNets, which serve as classifiers, as a guard's second opinion and as surrogates for transfer
// attacks. They load from and save to the checkpoint folders of timm and transformers, and run on the same matrix kernels
// as the transformers.
package convnet

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/vitshield/vitshield/internal/transformer"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/pixels"
)

// A Model is a ResNet (He et al., 2016). It is an nn.Model, and safe for concurrent use unless it is being trained.
//
// Its sites are Branch and Block, each [B,H,W,C], and Pooled. Layers count the blocks across the stages. A stage's blocks share a
// shape and no two stages do, unless the image is down to one pixel, so a stage's first block is one where the shape changes.
type Model struct {
	config    Config
	weightsID string
	info      nn.Info
	// stored holds a folded f32 model's weights as its checkpoint has them, since folding can't be undone.
	stored *nn.Params
	network

	scale, shift nn.Tensor // normalise a row of pixels
}

// A network is a ResNet's layers, with their parameters in one form.
type network struct {
	params nn.Params
	form   form
	convs  []*conv

	stem   *conv
	blocks []block
	head   nn.Linear // zero without classes
}

type block struct {
	branch   []*conv
	shortcut *conv // nil where the input has the output's shape
}

func (n *network) declare(c Config, f form) {
	n.form = f
	in := cmp.Or(c.Stem, stemChannels)
	n.stem = n.declareConv("conv1", "bn1", in, 3, 7, 2)
	for stage, width := range c.Channels {
		for i := range c.Blocks[stage] {
			name, stride, out := fmt.Sprintf("layer%d.%d.", stage+1, i), 1, width
			if stage > 0 && i == 0 {
				stride = 2
			}
			var b block
			add := func(out, in, size, stride int) {
				number := fmt.Sprint(len(b.branch) + 1)
				b.branch = append(b.branch, n.declareConv(name+"conv"+number, name+"bn"+number, out, in, size, stride))
			}
			if c.Bottleneck {
				out = 4 * width
				add(width, in, 1, 1)
				add(width, width, 3, stride)
				add(out, width, 1, 1)
			} else {
				add(width, in, 3, stride)
				add(width, width, 3, 1)
			}
			if stride != 1 || in != out {
				b.shortcut = n.declareConv(name+"downsample.0", name+"downsample.1", out, in, 1, stride)
			}
			n.blocks, in = append(n.blocks, b), out
		}
	}
	if len(c.Classes) > 0 {
		n.head = n.params.ExactLinear("fc", len(c.Classes), in)
	}
}

// Config returns a copy of the model's settings.
func (m *Model) Config() Config { return m.config.plain() }

// Params returns the parameters as the model computes with them. Only a trainable model keeps BatchNorm apart from the
// convolutions; its running statistics have no gradient, so training leaves them as they are. For a copy, use Copy.
func (m *Model) Params() *nn.Params { return &m.params }

// Info implements nn.Model. Its ID is that of the weights as they were loaded.
func (m *Model) Info() nn.Info { return m.info }

// WithSide returns a model that shares these weights, and their ID, and takes square images of another size. The side
// must be positive.
func (m *Model) WithSide(side int) nn.Model {
	resized := *m
	resized.config.Preprocess = pixels.Preprocess{Width: side, Height: side, Filter: m.config.Preprocess.Filter}
	resized.info.Preprocess = resized.config.Preprocess
	resized.scale = nn.FromSlice(slices.Repeat(m.scale.Data[:3], side), side, 3)
	resized.shift = nn.FromSlice(slices.Repeat(m.shift.Data[:3], side), side, 3)
	return &resized
}

// Forward implements nn.Model. x must have the size that Info().Preprocess gives.
func (m *Model) Forward(t *nn.Tape, x nn.Tensor, p nn.Probe) nn.Tensor {
	width, height, mark := m.config.Preprocess.Width, m.config.Preprocess.Height, t.Mark()
	x = transformer.FitInput(t, x, width, height)
	x = t.Add(t.Mul(x, m.scale), m.shift)
	x = t.Release(mark, t.MaxPool(m.stem.forward(t, x, nn.Tensor{}, nn.ReLU), 3, 2))
	for layer := range m.blocks {
		x = t.Release(mark, m.blocks[layer].forward(t, x, p, layer))
		if layer+1 == min(p.Depth, len(m.blocks)) {
			return x
		}
	}
	x = p.Tap(t, nn.Site{Kind: nn.Pooled}, t.Mean(x.Reshape(x.Dim(0), x.Dim(1)*x.Dim(2), x.Dim(3)), 1))
	return t.Release(mark, t.Logits(x, m.head))
}

func (b *block) forward(t *nn.Tape, x nn.Tensor, p nn.Probe, layer int) nn.Tensor {
	shortcut, last := x, b.branch[len(b.branch)-1]
	if b.shortcut != nil {
		shortcut = b.shortcut.forward(t, x, nn.Tensor{}, nn.Identity)
	}
	for _, c := range b.branch[:len(b.branch)-1] {
		x = c.forward(t, x, nn.Tensor{}, nn.ReLU)
	}
	if site := (nn.Site{Kind: nn.Branch, Layer: layer}); p.Needs(site) != nn.Nothing {
		x = t.ReLU(t.Add(p.Tap(t, site, last.forward(t, x, nn.Tensor{}, nn.Identity)), shortcut))
	} else {
		x = last.forward(t, x, shortcut, nn.ReLU)
	}
	return p.Tap(t, nn.Site{Kind: nn.Block, Layer: layer}, x)
}
