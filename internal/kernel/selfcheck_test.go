package kernel

import (
	"slices"
	"strings"
	"testing"
)

func TestSelfCheckPassesOnEveryPath(t *testing.T) {
	eachPath(t, func(t *testing.T) {
		if err := selfCheck(Int8); err != nil {
			t.Error(err)
		}
	})
}

func TestSelfCheckNamesAWrongRoutineAndTheOverride(t *testing.T) {
	spoilProduct := func(prec Precision) func(*path) {
		return func(p *path) {
			m := p.multiplier(prec)
			right := m.kernels[0]
			m.kernels = slices.Clone(m.kernels)
			m.kernels[0] = func(job *stripJob) { right(job); job.c.Row(job.c.Rows - 1)[3]++ }
		}
	}
	eachPath(t, func(t *testing.T) {
		for name, spoil := range map[string]func(*path){
			"gelu":    func(p *path) { p.gelu = func(dst, src Matrix) { geluGo(dst, src); dst.Data[40] += 1e-4 } },
			"softmax": func(p *path) { p.softmax = func(dst, _ Matrix, _ float32) { fill(dst, nan) } },
			"f32":     spoilProduct(F32),
			"bf16":    spoilProduct(BF16),
			"int8":    spoilProduct(Int8),
		} {
			faulty := *active
			faulty.name = "faulty"
			spoil(&faulty)
			onPath(&faulty, func() {
				if err := selfCheck(Int8); err == nil || !strings.Contains(err.Error(), name) || !strings.Contains(err.Error(), "VITSHIELD_KERNEL=portable") {
					t.Errorf("with a wrong %s: %v", name, err)
				}
			})
		}
	})
}

func BenchmarkSelfCheck(b *testing.B) {
	for b.Loop() {
		if err := selfCheck(Int8); err != nil {
			b.Fatal(err)
		}
	}
}
