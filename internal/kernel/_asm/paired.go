package main

// This file is float32 with a third fewer multiplications, as ../paired.go explains.

// paired writes the multiplier, and the routine for the terms that it must take off again.
func (file *file) paired(t target) {
	ar := x86F32
	ar.paired, ar.group, ar.groupWords = true, addSixWords, 6
	file.multiplier(t, "Paired", ar)
	file.function(t, "neighbourDot"+t.name, "(factors, x []float32) (sum float32)", neighbourDot)
}

func addSixWords(t *turn, word int) {
	t.scope(func() { t.addPair(word, add, mulAdd) })
	t.scope(func() { t.step(word + 2) })
	t.scope(func() { t.addPair(word+3, sub, mulSub) })
	t.scope(func() { t.step(word + 5) })
}

// addPair adds (a0 + w1)(a1 + w0), or takes off (a0 - w1)(a1 - w0). There are registers for two vectors of weights at a time.
func (t *turn) addPair(word int, join, accumulate op) {
	vectors := len(t.sums[0])
	for first := 0; first < vectors; first += 2 {
		t.scope(func() {
			end := min(first+2, vectors)
			w0, w1 := t.weights(word, first, end), t.weights(word+1, first, end)
			for row, sums := range t.sums {
				t.scope(func() {
					a0, a1 := t.activations(row, word), t.activations(row, word+1)
					for j, sum := range sums[first:end] {
						t.scope(func() { t.binary(accumulate, sum, t.result(join, a0, w1[j]), t.result(join, a1, w0[j])) })
					}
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
