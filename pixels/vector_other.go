//go:build !amd64 || purego

package pixels

// This build has no loops in assembly, so nothing calls these.
var vectors = false

func convolveVector(_, _ []byte, _, _ []int, _ []int32, _ int) {}
func addRowVector([]int32, []byte, int32)                      {}
func roundSumsVector([]byte, []int32)                          {}
