package main

import "fmt"

// This file is float32 with fewer multiplications, as ../paired.go explains.

// A pairing is how a target's kernels mix the two ways to multiply.
type pairing struct {
	plain   int // words that follow each pair
	vectors int // of a tile, for whose pairs of weights there are registers at once
	least   int // inputs and outputs; with fewer, preparing the activations costs what the kernels save
}

// AVX2 has so few registers that more pairs would only wait for their loads.
var (
	pairingAVX2   = pairing{plain: 4, vectors: 1, least: 384}
	pairingAVX512 = pairing{plain: 1, vectors: 2, least: 128}
)

// paired writes the multiplier, the routine for the terms that it must take off again, and the table for that.
func (file *file) paired(t target, p pairing) {
	ar := x86F32
	ar.paired, ar.group, ar.groupWords = true, p.addGroup, 2*(2+p.plain)
	file.multiplier(t, "Paired", ar)
	file.function(t, "neighbourDot"+t.name, "(factors, x []float32) (sum float32)", neighbourDot)
	fmt.Fprintf(&file.declarations, "\nvar pairing%s = newPairing(%d, %d, neighbourDot%[1]s)\n", t.name, p.least, ar.groupWords)
}

// addGroup adds (a0 + w1)(a1 + w0) for one pair, and takes off (a0 - w1)(a1 - w0) for the next.
func (p pairing) addGroup(t *turn, word int) {
	vectors := len(t.sums[0])
	for _, ops := range [][2]op{{add, mulAdd}, {sub, mulSub}} {
		for first := 0; first < vectors; first += p.vectors {
			t.scope(func() { t.addPair(word, first, min(first+p.vectors, vectors), ops[0], ops[1]) })
		}
		word += 2
		for range p.plain {
			t.scope(func() { t.step(word) })
			word++
		}
	}
}

// addPair takes two words for the tile's vectors from first up to end.
func (t *turn) addPair(word, first, end int, join, accumulate op) {
	w0, w1 := t.weights(word, first, end), t.weights(word+1, first, end)
	for row, sums := range t.sums {
		t.scope(func() {
			a0, a1 := t.activations(row, word), t.activations(row, word+1)
			for j, sum := range sums[first:end] {
				t.scope(func() {
					x, y := a0, a1 // the last vector may overwrite them
					if first+j+1 < end {
						x, y = t.vec(), t.vec()
					}
					t.binary(join, x, a0, w1[j])
					t.binary(join, y, a1, w0[j])
					t.binary(accumulate, sum, x, y)
				})
			}
		})
	}
}

// neighbourDot sums factors[i]·x[i]·x[i+1].
func neighbourDot(f *function) {
	factors, x := f.slice("factors"), f.slice("x")
	next := f.copyOf(x)
	f.integer(add, next, imm(4))
	f.setWidth("factors_len")
	f.storeFirst(f.arg("sum"), f.sum(func() vec {
		return f.result(mul, f.result(mul, f.read(x), f.read(next)), f.read(factors))
	}))
}
