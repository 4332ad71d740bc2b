package transformer

import (
	"image"

	"github.com/vitshield/vitshield/nn"
)

// WindowSites is the kinds of activation that a block with windows taps. Its attention has no map of the whole image.
const WindowSites = nn.Proj | nn.FC1 | nn.FC2 | nn.Block

// windows is Swin's attention (Liu et al., 2021). Tokens attend within squares, with a learned bias for each offset
// between two of them. Every second block moves the squares by half their side.
type windows struct {
	grid               image.Point
	side, shift, heads int
	table              *nn.Param // [offsets, heads]

	// Prepare sets the rest.
	into, back Reorder
	mask       []float32 // [windows, side², side²]; nil without a shift
	places     []int     // of each value of the bias in the table
	bias       []float32 // [heads, side², side²]; nil if the table is being trained
}

func declareWindows(ps *nn.Params, name string, c Config, shifted bool) *windows {
	offsets := 2*c.Window - 1
	w := &windows{grid: c.Grid, side: c.Window, heads: c.Heads}
	w.table = ps.Values(name+"attn.relative_position_bias_table", offsets*offsets, c.Heads)
	if shifted && min(c.Grid.X, c.Grid.Y) > c.Window {
		w.shift = c.Window / 2
	}
	return w
}

// Prepare works out what follows from the windows' sizes and weights. Call it once those are loaded.
func (s Stack) Prepare(trainable bool) {
	for _, b := range s {
		b.windows.partition()
		b.windows.lookUpBias(trainable)
	}
}

// apart is the score that keeps two tokens from seeing each other.
const apart = -100

// partition lays the squares on a grid that is padded to hold whole ones. Shifted squares wrap round its edges, and the
// mask then parts the tokens that weren't neighbours.
func (w *windows) partition() {
	count := w.grid.Add(image.Pt(w.side-1, w.side-1)).Div(w.side)
	padded := count.Mul(w.side)
	w.back = make(Reorder, w.grid.X*w.grid.Y)
	wrapped := make([][2]bool, w.side*w.side)
	for window := range count.X * count.Y {
		corner := image.Pt(window%count.X, window/count.X).Mul(w.side).Add(image.Pt(w.shift, w.shift))
		for i := range wrapped {
			p := corner.Add(image.Pt(i%w.side, i/w.side))
			wrapped[i] = [2]bool{p.X >= padded.X, p.Y >= padded.Y}
			token := TokenAt(w.grid, p.Mod(image.Rectangle{Max: padded}))
			if token != Padding {
				w.back[token] = len(w.into)
			}
			w.into = append(w.into, token)
		}
		if w.shift > 0 {
			w.addMask(wrapped)
		}
	}
}

func (w *windows) addMask(wrapped [][2]bool) {
	for _, query := range wrapped {
		for _, key := range wrapped {
			var score float32
			if query != key {
				score = apart
			}
			w.mask = append(w.mask, score)
		}
	}
}

func (w *windows) lookUpBias(trainable bool) {
	area, offsets := w.side*w.side, 2*w.side-1
	places := make([]int, w.heads*area*area)
	for i := range places {
		head, query, key := i/(area*area), i/area%area, i%area
		down, across := query/w.side-key/w.side+w.side-1, query%w.side-key%w.side+w.side-1
		places[i] = (down*offsets+across)*w.heads + head
	}
	if trainable {
		w.places = places
		return
	}
	table := make([]float32, offsets*offsets*w.heads)
	w.table.Read(0, table)
	w.bias = make([]float32, len(places))
	for i, place := range places {
		w.bias[i] = table[place]
	}
}

// attend maps normalised tokens, [B, tokens, width], to the joined heads, of the same shape.
func (w *windows) attend(t *nn.Tape, x nn.Tensor, layer nn.Linear, a nn.Attention) nn.Tensor {
	batch, width, area := x.Dim(0), x.Dim(2), w.side*w.side
	qkv := t.Linear(w.into.Apply(t, x), layer).Reshape(batch*len(w.into)/area, area, 3*width)
	a.Queries, a.Bias, a.Mask = 0, w.bias, w.mask
	var mixed nn.Tensor
	if w.bias != nil {
		mixed = t.Attend(qkv, a)
	} else {
		table := t.Param(w.table)
		bias := t.Gather(table.Reshape(len(table.Data), 1), w.places).Reshape(w.heads, area, area)
		mixed = t.Mix(t.Softmax(t.Add(t.Scores(qkv, a), bias)), qkv, a)
	}
	return w.back.Apply(t, mixed.Reshape(batch, len(w.into), width))
}
