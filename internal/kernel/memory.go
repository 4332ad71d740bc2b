package kernel

import "unsafe"

const (
	wordBytes = 4
	lineBytes = 64
	lineWords = lineBytes / wordBytes
)

// LineWords is the number of float32 values in a cache line.
const LineWords = lineWords

// Floats returns n zeros that start on a cache line.
func Floats(n int) []float32 {
	x := make([]float32, n+lineWords-1)
	skip := int(-uintptr(unsafe.Pointer(&x[0])) % lineBytes / wordBytes)
	return x[skip:][:n:n]
}

// resize returns n values of unspecified content, in x's storage if they fit.
func resize(x []float32, n int) []float32 {
	if n > cap(x) {
		return Floats(n)
	}
	return x[:n]
}

// view reinterprets words. All storage is typed float32, whatever it holds, so
// that one Matrix and one transposer serve every precision.
func view[T int8 | uint16 | int32](words []float32) []T {
	var element T
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(words))), len(words)*wordBytes/int(unsafe.Sizeof(element)))
}

// Scratch is one worker's working memory. The zero value is ready. It must not
// be used by two goroutines at once.
type Scratch struct {
	job       stripJob
	words     []float32 // rows on their way into or out of a Packed, or a widened block
	partial   []float32 // see stripJob
	edge      []float32 // outputs whose width is not a whole number of vectors
	quantizer quantizer
	spills    []spill // on their way into a Packed
}

// matrixIn lays out a dense matrix in *storage, growing it if need be.
func matrixIn(storage *[]float32, rows, cols int) Matrix {
	*storage = resize(*storage, rows*cols)
	return Matrix{*storage, rows, cols, cols}
}
