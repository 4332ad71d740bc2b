//go:build !purego

package kernel

import "golang.org/x/sys/cpu"

// assemblyPaths builds each path on an earlier one, whose features it needs too.
func assemblyPaths() []path {
	has := &cpu.X86

	avx2 := portable.extend("avx2", has.HasAVX && has.HasAVX2 && has.HasFMA)
	avx2.vectorRoutines = routinesAVX2
	avx2.multipliers[F32], avx2.multipliers[Int8] = multiplierF32AVX2, multiplierInt8AVX2

	avxVNNI := avx2.extend("avxvnni", has.HasAVXVNNI)
	avxVNNI.multipliers[Int8] = multiplierVNNIAVX2

	avx512 := avx2.extend("avx512f", has.HasAVX512F && has.HasAVX512BW && has.HasAVX512DQ && has.HasAVX512VL)
	avx512.vectorRoutines = routinesAVX512
	avx512.multipliers[F32], avx512.multipliers[Int8] = multiplierF32AVX512, multiplierInt8AVX512

	vnni := avx512.extend("avx512vnni", has.HasAVX512VNNI)
	vnni.multipliers[Int8] = multiplierVNNIAVX512

	bf16 := vnni.extend("avx512", has.HasAVX512BF16)
	bf16.multipliers[BF16] = multiplierBF16AVX512
	bf16.roundRows, bf16.pairRows = roundRowsAVX512, pairRowsAVX512
	bf16.slowBF16 = isIntel() // its VDPBF16PS does fewer products a cycle than its FMA

	if !isIntel() {
		// Intel's cores add wide vectors on the units that multiply them. Every other CPU with BF16 is a Zen 4 or later.
		bf16.multipliers[paired], bf16.neighbourDot = multiplierPairedAVX512, neighbourDotAVX512
	}

	amx := bf16.extend("amx", has.HasAMXTile && has.HasAMXBF16 && has.HasAMXInt8)
	amx.withoutTiles, amx.slowBF16 = &bf16, false
	amx.multipliers[BF16], amx.multipliers[Int8] = multiplierTiledBF16AVX512, multiplierTiledVNNIAVX512

	return []path{avx2, avxVNNI, avx512, vnni, bf16, amx}
}

func isIntel() bool {
	const genu = 0x756e6547 // the start of "GenuineIntel"
	return vendorWord() == genu
}

// vendorWord returns the first four letters of the name that CPUID gives the maker.
func vendorWord() uint32
