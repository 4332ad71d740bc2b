package testmodel

import "testing"

// Allocations returns how often a warm call of f allocates. Go counts for the whole process, and the pool's helpers allocate as
// they park, so this takes the least of three counts.
func Allocations(f func()) float64 {
	return min(testing.AllocsPerRun(2, f), testing.AllocsPerRun(2, f), testing.AllocsPerRun(2, f))
}
