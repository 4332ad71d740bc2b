//go:build !race

package nn

const poisonRecycled = false
