//go:build !purego

package pixels

import "golang.org/x/sys/cpu"

// vectors selects the loops in assembly. They are integer arithmetic, and give the same bytes as the Go beside their callers.
var vectors = cpu.X86.HasAVX && cpu.X86.HasAVX2

// convolveVector does every pixel of a row.
//
//go:noescape
func convolveVector(dst, src []byte, start, count []int, weights []int32, stride int)

// addRowVector does len(sums) values, a multiple of 8.
//
//go:noescape
func addRowVector(sums []int32, row []byte, weight int32)

// roundSumsVector does len(dst) values, a multiple of 8.
//
//go:noescape
func roundSumsVector(dst []byte, sums []int32)
