//go:build !linux

package par

func yieldCPU() {}
