package nn

import (
	"testing"

	"github.com/vitshield/vitshield/internal/kernel"
)

func TestOnlyLargeWorkIsShared(t *testing.T) {
	if !kernel.WideVectors() {
		t.Skip("every product is slow enough to share")
	}
	const tokens, tiny, small = 197, 192, 384
	tape := NewTape(t.Context())
	expect := func(when string, want bool) {
		t.Helper()
		if got := tape.shares(12); got != want {
			t.Errorf("%s: shared is %v", when, got)
		}
	}
	tape.expectProduct(tokens, tiny, 4*tiny)
	expect("in ViT-Tiny", false)
	if !tape.shares(manyTasks) {
		t.Error("a long region isn't shared")
	}
	tape.expectProduct(tokens, 768, small)
	expect("after ViT-S's patch embedding", true)
	for range regionsInPass {
		tape.GELU(tape.Zeros(1))
	}
	expect("a pass later", false)
	tape.expectProduct(tokens, 768, small)
	tape.Reset(t.Context())
	expect("in the next request", false)
	tape.Watch(tape.Zeros(1))
	expect("with a gradient", true)
	tape.Reset(t.Context())
	tape.SetThreads(2)
	expect("with threads asked for", true)
}
