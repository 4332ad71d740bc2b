package nn

import (
	"testing"

	"github.com/vitshield/vitshield/internal/kernel"
)

func TestOnlyLargeWorkIsShared(t *testing.T) {
	var weights kernel.Packed
	weights.Reset(kernel.F32, 768, 768)
	const few, many = 1, 197 // rows: a class token, and ViT-B's
	tape := NewTape(t.Context())
	expect := func(when string, want bool) {
		t.Helper()
		if got := tape.shares(12); got != want {
			t.Errorf("%s: shared is %v", when, got)
		}
	}
	tape.expectProduct(&weights, few)
	expect("after a small product", false)
	if !tape.shares(manyTasks) {
		t.Error("a long region isn't shared")
	}
	tape.expectProduct(&weights, many)
	expect("after a large one", true)
	for range regionsInPass {
		tape.GELU(tape.Zeros(1))
	}
	expect("a pass later", false)
	tape.expectProduct(&weights, many)
	tape.Reset(t.Context())
	expect("in the next request", false)
	tape.Watch(tape.Zeros(1))
	expect("with a gradient", true)
	tape.Reset(t.Context())
	tape.SetThreads(2)
	expect("with threads asked for", true)
}
