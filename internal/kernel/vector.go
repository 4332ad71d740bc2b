package kernel

// In all of these functions the operands have one shape, of any size, and dst
// may be the very same view as an input.

// elementwise checks the operands, and reports whether there is work to do.
func elementwise(dst Matrix, inputs ...Matrix) bool {
	for _, m := range inputs {
		m.willRead(dst.Rows, dst.Cols)
	}
	dst.willWrite(dst.Rows, dst.Cols)
	return !dst.empty()
}

// vectorwise is elementwise for vectors, which are often too short to pay for a matrix's checks.
func vectorwise(dst, a, b []float32) bool {
	if len(a) != len(dst) || len(b) != len(dst) {
		panic("kernel: the vectors differ in length")
	}
	raceRead(vector(a))
	raceRead(vector(b))
	raceWrite(vector(dst))
	return len(dst) > 0
}

// Softmax writes softmax(scale*row) for each row of src. The scale is positive.
func Softmax(dst, src Matrix, scale float32) {
	if elementwise(dst, src) {
		active.softmax(dst, src, scale)
	}
}

// SoftmaxBack writes the gradient for Softmax's src, given its result and the
// gradient for that: scale*p*(g - p·g) for each row.
func SoftmaxBack(dst, probs, grad Matrix, scale float32) {
	if elementwise(dst, probs, grad) {
		active.softmaxBack(dst, probs, grad, scale)
	}
}

// LayerNorm standardises each row of src, multiplies by gain and adds bias. The
// variance is taken about the mean, so an outlying channel costs no accuracy.
func LayerNorm(dst, src Matrix, gain, bias []float32, eps float32) {
	vector(gain).willRead(1, src.Cols)
	vector(bias).willRead(1, src.Cols)
	if elementwise(dst, src) {
		active.layerNorm(dst, src, gain, bias, eps)
	}
}

// LayerNormBack writes the gradient for LayerNorm's src, given that for its result.
func LayerNormBack(dst, src, grad Matrix, gain []float32, eps float32) {
	vector(gain).willRead(1, src.Cols)
	if elementwise(dst, src, grad) {
		active.layerNormBack(dst, src, grad, gain, eps)
	}
}

// GELU writes x*Φ(x), the form with the error function, to within about 1e-6.
func GELU(dst, src Matrix) {
	if elementwise(dst, src) {
		active.gelu(dst, src)
	}
}

// GELUBack writes the gradient for GELU's src, given that for its result.
func GELUBack(dst, src, grad Matrix) {
	if elementwise(dst, src, grad) {
		active.geluBack(dst, src, grad)
	}
}

// Add writes a[i] + b[i].
func Add(dst, a, b []float32) {
	if vectorwise(dst, a, b) {
		active.add(dst, a, b)
	}
}

// Sub writes a[i] - b[i].
func Sub(dst, a, b []float32) {
	if vectorwise(dst, a, b) {
		active.sub(dst, a, b)
	}
}

// Mul writes a[i] * b[i].
func Mul(dst, a, b []float32) {
	if vectorwise(dst, a, b) {
		active.mul(dst, a, b)
	}
}

// Scale writes a * x[i].
func Scale(dst, x []float32, a float32) {
	if vectorwise(dst, x, x) {
		active.scale(dst, x, a)
	}
}

// Axpy adds a * x[i] to dst[i].
func Axpy(dst, x []float32, a float32) {
	if vectorwise(dst, x, x) {
		active.axpy(dst, x, a)
	}
}

// Dot returns the sum of a[i] * b[i].
func Dot(a, b []float32) float32 {
	raceRead(vector(a))
	vector(b).willRead(1, len(a))
	if len(a) == 0 {
		return 0
	}
	return active.dot(a, b)
}
