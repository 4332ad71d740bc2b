//go:build (amd64 || arm64) && !purego

package scanline

import (
	"runtime"

	"golang.org/x/sys/cpu"
)

// Vectors selects the loops in assembly. Only tests change it.
var Vectors = runtime.GOARCH == "arm64" || cpu.X86.HasAVX && cpu.X86.HasAVX2

// The tables for shuffles, one copy for each 128 bits of a vector.
//
//nolint:unused // the assembly reads them
var (
	interleave = twice(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15)
	dropAlpha  = twice(0, 1, 2, 4, 5, 6, 8, 9, 10, 12, 13, 14, 128, 128, 128, 128)
	makeRoom   = twice(0, 1, 2, 128, 3, 4, 5, 128, 6, 7, 8, 128, 9, 10, 11, 128)
)

//nolint:unused // only for those tables
func twice(order ...byte) [32]byte { return [32]byte(append(order, order...)) }
