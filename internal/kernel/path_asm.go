//go:build (amd64 || arm64) && !purego

package kernel

// extend returns a copy of p, to be changed, for CPUs that have more features.
func (p path) extend(name string, hasFeatures bool) path {
	p.name, p.supported = name, p.supported && hasFeatures
	return p
}
