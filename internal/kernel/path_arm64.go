//go:build !purego

package kernel

import "golang.org/x/sys/cpu"

func assemblyPaths() []path {
	neon := portable.extend("neon", true) // Go itself requires Advanced SIMD
	neon.vectorRoutines = routinesNEON
	neon.multipliers[F32], neon.multipliers[Int8] = multiplierF32NEON, multiplierInt8NEON

	dot := neon.extend("neondot", cpu.ARM64.HasASIMDDP)
	dot.multipliers[Int8] = multiplierDotNEON

	return []path{neon, dot}
}
