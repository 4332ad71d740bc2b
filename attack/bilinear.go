package attack

// corners are the four pixels of an RGB image around a point, for bilinear reading. A point outside reads the edge.
type corners struct {
	index       [4]int // of the first channel: top left, top right, bottom left, bottom right
	right, down float32
}

func cornersAt(x, y float32, width, height int) corners {
	left, right, fx := between(x, width)
	top, bottom, fy := between(y, height)
	top, bottom = top*width, bottom*width
	return corners{[4]int{3 * (top + left), 3 * (top + right), 3 * (bottom + left), 3 * (bottom + right)}, fx, fy}
}

// between returns the two of n samples around a position, and how far it is from the first.
func between(position float32, n int) (lo, hi int, share float32) {
	if !(position >= 0) {
		return 0, 0, 0
	}
	if position >= float32(n-1) {
		return n - 1, n - 1, 0
	}
	lo = int(position)
	return lo, lo + 1, position - float32(lo)
}

func (k corners) weights() [4]float32 {
	return [4]float32{(1 - k.right) * (1 - k.down), k.right * (1 - k.down), (1 - k.right) * k.down, k.right * k.down}
}

// value reads the channel with which data starts.
func (k corners) value(data []float32) (v float32) {
	for i, w := range k.weights() {
		v += w * data[k.index[i]]
	}
	return v
}

// slopes returns value's derivatives for the point's x and y.
func (k corners) slopes(data []float32) (dx, dy float32) {
	a, b, c, d := data[k.index[0]], data[k.index[1]], data[k.index[2]], data[k.index[3]]
	return (1-k.down)*(b-a) + k.down*(d-c), (1-k.right)*(c-a) + k.right*(d-b)
}
