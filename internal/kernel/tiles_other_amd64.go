//go:build !purego && !linux

package kernel

func allowTiles() bool { return false }
