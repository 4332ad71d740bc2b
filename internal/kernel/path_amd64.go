//go:build !purego

package kernel

import "golang.org/x/sys/cpu"

// assemblyPaths builds each path on an earlier one, whose features it needs too.
func assemblyPaths() []path {
	has := &cpu.X86

	avx2 := portable.extend("avx2", has.HasAVX && has.HasAVX2 && has.HasFMA)
	avx2.vectorRoutines = routinesAVX2
	avx2.multipliers[F32], avx2.multipliers[Int8] = multiplierF32AVX2, multiplierInt8AVX2
	if isAMD() { // Intel's cores add on the ports that multiply
		avx2.multipliers[paired], avx2.pairing = multiplierPairedAVX2, pairingAVX2
	}

	avxVNNI := avx2.extend("avxvnni", has.HasAVXVNNI)
	avxVNNI.multipliers[Int8] = multiplierVNNIAVX2

	avx512 := avx2.extend("avx512f", has.HasAVX512F && has.HasAVX512BW && has.HasAVX512DQ && has.HasAVX512VL)
	avx512.vectorRoutines = routinesAVX512
	avx512.multipliers[F32], avx512.multipliers[Int8] = multiplierF32AVX512, multiplierInt8AVX512
	if isAMD() {
		avx512.multipliers[paired], avx512.pairing = multiplierPairedAVX512, pairingAVX512
	}

	vnni := avx512.extend("avx512vnni", has.HasAVX512VNNI)
	vnni.multipliers[Int8] = multiplierVNNIAVX512

	bf16 := vnni.extend("avx512", has.HasAVX512BF16)
	bf16.multipliers[BF16] = multiplierBF16AVX512
	bf16.roundRows, bf16.pairRows = roundRowsAVX512, pairRowsAVX512
	bf16.slowBF16 = isIntel() // its VDPBF16PS does fewer products a cycle than its FMA

	amx := bf16.extend("amx", has.HasAMXTile && has.HasAMXBF16 && has.HasAMXInt8)
	amx.withoutTiles, amx.slowBF16 = &bf16, false
	amx.multipliers[BF16], amx.multipliers[Int8] = multiplierTiledBF16AVX512, multiplierTiledVNNIAVX512

	return []path{avx2, avxVNNI, avx512, vnni, bf16, amx}
}

func newPairing(least, group int, neighbourDot func(factors, x []float32) float32) *pairing {
	signs := make([]float32, blockWords)
	for i := 0; i < len(signs); i += group {
		signs[i], signs[i+group/2] = 1, -1
	}
	return &pairing{least, group, signs, neighbourDot}
}

func isIntel() bool {
	const genu = 0x756e6547 // the start of "GenuineIntel"
	return vendorWord() == genu
}

func isAMD() bool {
	const auth = 0x68747541 // the start of "AuthenticAMD"
	return vendorWord() == auth
}

// vendorWord returns the first four letters of the name that CPUID gives the maker.
func vendorWord() uint32
