//go:build !purego

package kernel

import (
	"bytes"
	"os"
	"testing"

	"golang.org/x/sys/cpu"
)

// A path chosen without one of its features would die of an illegal instruction.
func TestEveryFeatureIsChecked(t *testing.T) {
	actual, x := cpu.X86, &cpu.X86
	defer func() { cpu.X86 = actual }()
	features := []struct {
		has     *bool
		without string
	}{
		{&x.HasAVX, "portable"}, {&x.HasAVX2, "portable"}, {&x.HasFMA, "portable"},
		{&x.HasAVX512F, "avxvnni"}, {&x.HasAVX512BW, "avxvnni"}, {&x.HasAVX512DQ, "avxvnni"}, {&x.HasAVX512VL, "avxvnni"},
		{&x.HasAVX512VNNI, "avx512f"}, {&x.HasAVX512BF16, "avx512vnni"}, {&x.HasAVXVNNI, "amx"},
		{&x.HasAMXTile, "avx512"}, {&x.HasAMXBF16, "avx512"}, {&x.HasAMXInt8, "avx512"},
	}
	for missing, feature := range features {
		for i, f := range features {
			*f.has = i != missing
		}
		if got, _ := choosePath(append([]path{portable}, assemblyPaths()...), ""); got.name != feature.without {
			t.Errorf("without feature %d the path is %s, want %s", missing, got.name, feature.without)
		}
	}
}

// sumTilesGo does what AMX would, so that any CPU with AVX-512 tests the code around it.
func sumTilesGo(prec Precision) tileSummer {
	return func(config []int8, sums, a, w Matrix, lower, right, _ int) {
		for _, corner := range [][2]int{{0, 0}, {0, right}, {lower, 0}, {lower, right}} {
			for i := range int(config[48]) * tileSide {
				row, col := corner[0]+i/tileSide, corner[1]+i%tileSide
				float, whole := float32(0), int32(0)
				for k := range a.Cols {
					x, y := a.Row(row)[k:k+1], w.Row(k)[col:col+1]
					for j := range 4 {
						float += fromBF16(view[uint16](x)[j/2]) * fromBF16(view[uint16](y)[j/2]) / 2
						whole += int32(uint8(view[int8](x)[j])) * int32(view[int8](y)[j])
					}
				}
				if sums.Row(row)[col] = float; prec == Int8 {
					view[int32](sums.Row(row))[col] = whole
				}
			}
		}
	}
}

func TestProductsOnSimulatedTiles(t *testing.T) {
	if best, _ := choosePath(paths, "avx512"); best.name != "avx512" {
		t.Skip("the kernels that finish AMX's sums need AVX-512 BF16")
	}
	defer func(all []path) { paths = all }(paths)
	amx := paths[len(paths)-1]
	amx.supported, amx.multipliers[BF16].tiles, amx.multipliers[Int8].tiles = true, sumTilesGo(BF16), sumTilesGo(Int8)
	amx.withoutTiles = nil
	paths = []path{amx}
	TestProduct(t)
	TestSplitsAgreeAndRunConcurrently(t)
}

func TestTilesAreAskedForOnlyByAProductThatUsesThem(t *testing.T) {
	defer func(actual func() bool) { tilesAllowed = actual }(tilesAllowed)
	asked, allowed := false, false
	tilesAllowed = func() bool {
		asked = true
		return allowed
	}
	all := assemblyPaths()
	amx := &all[len(all)-1]
	amx.withoutTiles.slowBF16 = true // as on Intel's
	onPath(amx, func() {
		if amx.multiplier(F32); !Native(F32) || asked {
			t.Error("float32 asked for the tiles")
		}
		for _, allowed = range []bool{false, true} {
			tiled := amx.multiplier(BF16).tiles != nil && amx.multiplier(Int8).tiles != nil
			if tiled != allowed || Native(BF16) != allowed || !Native(Int8) {
				t.Errorf("tiles allowed: %v; used: %v; bf16 is chosen: %v", allowed, tiled, Native(BF16))
			}
		}
	})
	asked = false
	if err := selfCheck(F32); err != nil || asked {
		t.Errorf("the check of float32 gave %v, and asked for the tiles: %v", err, asked)
	}
}

func TestTheVendorAgreesWithLinux(t *testing.T) {
	info, err := os.ReadFile("/proc/cpuinfo")
	if err != nil || !bytes.Contains(info, []byte("vendor_id")) {
		t.Skip("no /proc/cpuinfo of an x86")
	}
	if want := bytes.Contains(info, []byte("GenuineIntel")); isIntel() != want {
		t.Errorf("isIntel is %v", !want)
	}
	if want := bytes.Contains(info, []byte("AuthenticAMD")); isAMD() != want {
		t.Errorf("isAMD is %v", !want)
	}
}
