package nn

import (
	"math"

	"github.com/vitshield/vitshield/internal/kernel"
)

// Attention describes multi-head attention over a tensor qkv of shape [B, tokens, 3·width], whose last axis holds the queries,
// keys and values of every head.
type Attention struct {
	Heads     int
	Queries   int // only the first Queries tokens attend; zero means all
	Precision Precision
	// Bias, [heads, queries, tokens], and Mask, [n, queries, tokens], are constants that are added to the scores if they
	// are set. The items of the batch take the n masks in turn.
	Bias, Mask []float32
}

// heads locates each head's matrices. Heads are numbered across the batch.
type heads struct {
	count, tokens, queries, size int
	precision, backPrecision     kernel.Precision
	bias, mask                   []float32
}

const (
	queryPart = iota
	keyPart
	valuePart
)

func headsOf(qkv Tensor, a Attention) heads {
	fits := qkv.shape.rank == 3 && a.Heads > 0 && qkv.Dim(2)%(3*a.Heads) == 0 && a.Queries <= qkv.Dim(1)
	mustFit(fits, "attention", qkv.shape, shapeOf(a.Heads, a.Queries))
	h := heads{count: a.Heads, tokens: qkv.Dim(1), queries: a.Queries, size: qkv.Dim(2) / 3 / a.Heads, bias: a.Bias, mask: a.Mask}
	h.backPrecision = floatPrecision(a.Precision.storage())
	// Quantising magnifies any difference in rounding, so an int8 model's answers must use nothing that some CPUs lack.
	if a.Precision != Int8 {
		h.precision = h.backPrecision
	}
	if h.queries == 0 {
		h.queries = h.tokens
	}
	return h
}

// part returns one head's queries, keys or values from data shaped like qkv.
func (h heads) part(data []float32, part, head int) kernel.Matrix {
	row, col, rows := head/h.count*h.tokens, (part*h.count+head%h.count)*h.size, h.tokens
	if part == queryPart {
		rows = h.queries
	}
	return matrixOf(data, 3*h.count*h.size).Slice(row, row+rows, col, col+h.size)
}

// grid returns one head's map from data of shape [B, heads, queries, tokens].
func (h heads) grid(data []float32, head int) kernel.Matrix {
	return rowsOf(matrixOf(data, h.tokens), head*h.queries, (head+1)*h.queries)
}

// mixed returns one head's columns from data of shape [B, queries, width].
func (h heads) mixed(data []float32, head int) kernel.Matrix {
	row, col := head/h.count*h.queries, head%h.count*h.size
	return matrixOf(data, h.count*h.size).Slice(row, row+h.queries, col, col+h.size)
}

func (h heads) scale() float32 { return float32(1 / math.Sqrt(float64(h.size))) }

// timesTransposed sets c = a·bᵀ on one worker.
func (w *worker) timesTransposed(c, a, b kernel.Matrix, p kernel.Precision) {
	w.right.Reset(p, b.Rows, b.Cols)
	w.right.SetRows(0, b, &w.scratch)
	w.left.Reset(&w.right, a)
	w.multiply(c, kernel.Matrix{})
}

// times sets c = a·b + add on one worker.
func (w *worker) times(c, a, b, add kernel.Matrix, p kernel.Precision) {
	w.packColumns(b, p)
	w.left.Reset(&w.right, a)
	w.multiply(c, add)
}

// addTransposedTimes adds aᵀ·b to c on one worker.
func (w *worker) addTransposedTimes(c, a, b kernel.Matrix, p kernel.Precision) {
	w.packColumns(b, p)
	w.left.ResetTransposed(&w.right, a)
	w.multiply(c, c)
}

func (w *worker) packColumns(b kernel.Matrix, p kernel.Precision) {
	w.right.Reset(p, b.Cols, b.Rows)
	w.right.SetColumns(0, b, &w.scratch)
}

// multiply sets c to the product of the worker's operands, plus add.
func (w *worker) multiply(c, add kernel.Matrix) {
	w.left.Convert(0, c.Rows, &w.scratch)
	product := kernel.Product{A: &w.left, W: &w.right, Add: add, C: c}
	product.Block(0, c.Rows, 0, c.Cols, &w.scratch)
}

type scoresOp struct {
	heads
	qkv, y     Tensor
	softmax    bool
	grad, dqkv []float32
}

// Scores returns the scaled products of queries and keys, [B, heads, queries, tokens].
func (t *Tape) Scores(qkv Tensor, a Attention) Tensor { return t.scores(qkv, a, false) }

// ScoresSoftmax returns Softmax(Scores(qkv)), the attention maps, in one sweep.
func (t *Tape) ScoresSoftmax(qkv Tensor, a Attention) Tensor { return t.scores(qkv, a, true) }

func (t *Tape) scores(qkv Tensor, a Attention, softmax bool) Tensor {
	h := headsOf(qkv, a)
	o := hold(t, scoresOp{heads: h, qkv: qkv, y: t.Empty(qkv.Dim(0), h.count, h.queries, h.tokens), softmax: softmax})
	split(t, qkv.Dim(0)*h.count, 1, o, func(o *scoresOp, w *worker, head, _ int) {
		o.score(w, o.grid(o.y.Data, head), o.qkv, head, o.softmax)
	})
	if qkv.Tracked() {
		pin(qkv, o.y)
	}
	return t.record(o.y, o, qkv)
}

// score fills dst, which may be the worker's scratchMap.
func (h heads) score(w *worker, dst kernel.Matrix, qkv Tensor, head int, softmax bool) {
	raw := dst
	if softmax {
		raw = h.scratchMap(w)
	}
	w.timesTransposed(raw, h.part(qkv.Data, queryPart, head), h.part(qkv.Data, keyPart, head), h.precision)
	h.offset(raw, h.bias, head)
	h.offset(raw, h.mask, head/h.count)
	if softmax {
		kernel.Softmax(dst, raw, h.scale())
	} else {
		kernel.Scale(flat(dst), flat(dst), h.scale())
	}
}

// offset adds map i, counted round the maps that there are, to scores that are yet to be scaled.
func (h heads) offset(dst kernel.Matrix, maps []float32, i int) {
	if maps != nil {
		scores := flat(dst)
		kernel.Axpy(scores, maps[i%(len(maps)/len(scores))*len(scores):][:len(scores)], 1/h.scale())
	}
}

func (o *scoresOp) backward(t *Tape, grad []float32) {
	o.grad, o.dqkv = grad, t.gradientSum(o.qkv)
	split(t, o.qkv.Dim(0)*o.count, 1, o, func(o *scoresOp, w *worker, head, _ int) {
		var g kernel.Matrix
		if o.softmax {
			g = o.scratchMap(w)
			kernel.SoftmaxBack(g, o.grid(o.y.Data, head), o.grid(o.grad, head), o.scale())
		} else {
			g = w.matrix(0, o.queries, o.tokens)
			kernel.Scale(flat(g), flat(o.grid(o.grad, head)), o.scale())
		}
		dq := o.part(o.dqkv, queryPart, head)
		w.times(dq, g, o.part(o.qkv.Data, keyPart, head), dq, o.backPrecision)
		w.addTransposedTimes(o.part(o.dqkv, keyPart, head), g, o.part(o.qkv.Data, queryPart, head), o.backPrecision)
	})
}

// flat returns the values of a matrix whose rows are contiguous.
func flat(m kernel.Matrix) []float32 { return m.Data[:m.Rows*m.Cols] }

type mixOp struct {
	heads
	probs, qkv, y      Tensor
	grad, dprobs, dqkv []float32
}

// Mix weighs the values by attention maps of shape [B, heads, queries, tokens] and joins the heads: [B, queries, width].
func (t *Tape) Mix(probs, qkv Tensor, a Attention) Tensor {
	h := headsOf(qkv, a)
	mustFit(probs.shape == shapeOf(qkv.Dim(0), h.count, h.queries, h.tokens), "Mix", probs.shape, qkv.shape)
	o := hold(t, mixOp{heads: h, probs: probs, qkv: qkv, y: t.Empty(qkv.Dim(0), h.queries, h.count*h.size)})
	split(t, qkv.Dim(0)*h.count, 1, o, func(o *mixOp, w *worker, head, _ int) {
		o.mix(w, o.grid(o.probs.Data, head), head)
	})
	y := t.record(o.y, o, probs, qkv)
	if y.Tracked() {
		pin(probs, qkv)
	}
	return y
}

// Attend returns Mix(ScoresSoftmax(qkv), qkv). Unless a gradient needs the maps, each lives only in one core's cache.
func (t *Tape) Attend(qkv Tensor, a Attention) Tensor {
	if qkv.Tracked() {
		return t.Mix(t.ScoresSoftmax(qkv, a), qkv, a)
	}
	h := headsOf(qkv, a)
	o := hold(t, mixOp{heads: h, qkv: qkv, y: t.Empty(qkv.Dim(0), h.queries, h.count*h.size)})
	split(t, qkv.Dim(0)*h.count, 1, o, func(o *mixOp, w *worker, head, _ int) {
		probs := o.scratchMap(w)
		o.score(w, probs, o.qkv, head, true)
		o.mix(w, probs, head)
	})
	return o.y
}

// scratchMap returns working memory for one head's map. Its rows start on cache lines, unless a map is to be added to it.
func (h heads) scratchMap(w *worker) kernel.Matrix {
	if h.bias != nil || h.mask != nil {
		return w.matrix(0, h.queries, h.tokens)
	}
	return w.matrix(0, h.queries, roundUp(h.tokens, kernel.LineWords)).Slice(0, h.queries, 0, h.tokens)
}

func (o *mixOp) mix(w *worker, probs kernel.Matrix, head int) {
	w.times(o.mixed(o.y.Data, head), probs, o.part(o.qkv.Data, valuePart, head), kernel.Matrix{}, o.precision)
}

func (o *mixOp) backward(t *Tape, grad []float32) {
	o.grad, o.dprobs, o.dqkv = grad, t.gradientFor(o.probs), t.gradientSum(o.qkv)
	split(t, o.qkv.Dim(0)*o.count, 1, o, func(o *mixOp, w *worker, head, _ int) {
		g := o.mixed(o.grad, head)
		if o.dprobs != nil {
			w.timesTransposed(o.grid(o.dprobs, head), g, o.part(o.qkv.Data, valuePart, head), o.backPrecision)
		}
		if o.dqkv != nil {
			w.addTransposedTimes(o.part(o.dqkv, valuePart, head), o.grid(o.probs.Data, head), g, o.backPrecision)
		}
	})
}
