//go:build purego || !(amd64 || arm64)

package kernel

func assemblyPaths() []path { return nil }
