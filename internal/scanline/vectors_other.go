//go:build (!amd64 && !arm64) || purego

package scanline

// Vectors is false: this build has no loops in assembly, so nothing calls those below.
var Vectors = false

const lanes = 1

func inverseDCTVector([]byte, int, []Block, *[64]int32, *[64]int32) int32 { return 0 }
func fromYCbCrVector(_, _, _, _ []byte)                                   {}
func doubleVector(_, _, _ []byte, _, _ int32)                             {}
func packVector(_, _ []byte, _ int)                                       {}
func unpackVector(_, _ []byte, _ int)                                     {}
