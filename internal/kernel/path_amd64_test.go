//go:build !purego

package kernel

import (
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
		{&x.HasAVX512VNNI, "avx512f"}, {&x.HasAVX512BF16, "avx512vnni"}, {&x.HasAVXVNNI, "avx512"},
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
