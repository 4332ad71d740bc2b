//go:build race

package nn

// Under the race detector, recycled memory is filled with NaN, so that reading a dead tensor shows.
const poisonRecycled = true
