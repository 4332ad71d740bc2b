//go:build purego || !linux || !amd64

package kernel

func allowTiles() bool { return false }
