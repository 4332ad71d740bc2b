package main

import (
	"fmt"
	"strconv"
)

var neon128 = target{
	name: "NEON", lanes: 4, vectors: 32, strip: 16, unroll: 1,
	gprs:       []gpr{"R0", "R1", "R2", "R3", "R4", "R5", "R6", "R7", "R8", "R9", "R10", "R11", "R12", "R13", "R14"},
	newMachine: func(f *function) machine { return &neon{f: f} },
}

// neonSpare is the machine's own register, for addresses and immediates.
const neonSpare gpr = "R15"

// neon is the machine for arm64's Advanced SIMD.
type neon struct {
	f    *function
	tail gpr
	mask vec
}

func number(r gpr) int {
	n, err := strconv.Atoi(string(r[1:]))
	if err != nil {
		panic(err)
	}
	return n
}

// encoded emits an instruction that Go's assembler lacks.
func (n *neon) encoded(form string, registers ...int) { n.f.emit("%s", arm64(form, registers...)) }

func (n *neon) integer(o op, dst, src gpr) {
	switch {
	case o == minimum:
		n.f.emit("CMP %s, %s", src, dst)
		n.f.emit("CSEL HI, %s, %s, %[2]s", src, dst)
	case o == mul && src[0] == '$':
		n.integer(move, neonSpare, src)
		n.integer(mul, dst, neonSpare)
	default:
		names := map[op]string{move: "MOVD", add: "ADD", sub: "SUB", mul: "MUL", and: "AND", shiftLeft: "LSL", shiftRight: "LSR"}
		n.f.emit("%s %s, %s", names[o], src, dst)
	}
}

func (n *neon) loadInt(dst gpr, from string) { n.f.emit("MOVD %s, %s", from, dst) }

func (n *neon) jumpIf(a gpr, c condition, b gpr, label string) {
	n.f.emit("CMP %s, %s", b, a)
	n.f.emit("B%s %s", c, label)
}

// pointer returns a register that holds the whole address.
func (n *neon) pointer(at address) gpr {
	switch {
	case at.name != "":
		n.f.emit("MOVD $%s, %s", at.name, neonSpare)
	case at.index != "" && at.offset != 0:
		panic("no address has both an index and an offset")
	case at.index != "":
		n.f.emit("ADD %s, %s, %s", at.index, at.base, neonSpare)
	case at.offset != 0:
		n.f.emit("ADD $%d, %s, %s", at.offset, at.base, neonSpare)
	default:
		return at.base
	}
	return neonSpare
}

func (n *neon) prefetch(at gpr) { n.f.emit("PRFM (%s), PLDL2KEEP", at) }
func (n *neon) leave()          { n.f.emit("RET") }

var neonForms = map[op]string{
	add: "fadd", sub: "fsub", mul: "fmul", div: "fdiv", maximum: "fmax", minimum: "fmin",
	and: "and", or: "orr", xor: "eor", addInt: "add", subInt: "sub", mulInt: "mul",
	mulAdd: "fmla", mulSub: "fmls", zipLow: "zip1", zipHigh: "zip2",
	sqrt: "fsqrt", toInt: "fcvtns", toFloat: "scvtf",
}

func (n *neon) binary(o op, dst, a, b vec) {
	n.f.scope(func() { n.encoded(neonForms[o], dst.n, n.f.inRegister(a).n, n.f.inRegister(b).n) })
}

func (n *neon) unary(o op, dst, a vec) {
	if o == move {
		n.f.emit("VMOV V%d.B16, V%d.B16", a.n, dst.n)
	} else {
		n.encoded(neonForms[o], dst.n, a.n)
	}
}

func (n *neon) shiftLanes(dst, a vec, bits int) {
	name := "VSHL"
	if bits < 0 {
		name, bits = "VUSHR", -bits
	}
	n.f.emit("%s $%d, V%d.S4, V%d.S4", name, bits, a.n, dst.n)
}

func (n *neon) horner(p, x, c vec) {
	n.f.scope(func() {
		next := n.f.vec()
		n.unary(move, next, c)
		n.binary(mulAdd, next, p, x)
		n.unary(move, p, next)
	})
}

func (n *neon) swap(dst, a vec, distance int) {
	if distance == 1 {
		n.f.emit("VREV64 V%d.S4, V%d.S4", a.n, dst.n)
	} else {
		n.f.emit("VEXT $8, V%d.B16, V%[1]d.B16, V%d.B16", a.n, dst.n)
	}
}

func (n *neon) constant(bits uint32) vec      { return n.f.hoist(bits) }
func (n *neon) broadcast(dst vec, at address) { n.f.emit("VLD1R (%s), [V%d.S4]", n.pointer(at), dst.n) }
func (n *neon) spreadInt(dst vec, src gpr)    { n.f.emit("VDUP %s, V%d.S4", src, dst.n) }

func (n *neon) load(dst vec, at address) {
	if at.index != "" {
		n.encoded("ldr q", dst.n, number(at.base), number(at.index))
	} else {
		n.f.emit("FMOVQ %d(%s), F%d", at.offset, at.base, dst.n)
	}
}

func (n *neon) store(at address, src vec) {
	if at.index != "" {
		n.encoded("str q", src.n, number(at.base), number(at.index))
	} else {
		n.f.emit("FMOVQ F%d, %d(%s)", src.n, at.offset, at.base)
	}
}

func (n *neon) storeFirst(result string, src vec) { n.f.emit("FMOVS F%d, %s", src.n, result) }

func (n *neon) storeBytes(to gpr, src vec) {
	for range 2 {
		n.f.emit("VUZP1 V%d.B16, V%[1]d.B16, V%[1]d.B16", src.n)
	}
	n.storeFirst(fmt.Sprintf("(%s)", to), src)
}

func (n *neon) loadQuad(dst vec, _ int, from gpr) { n.load(dst, address{base: from}) }

func (n *neon) setTail(bytes gpr) {
	n.tail, n.mask = bytes, n.f.pin()
	table := n.pointer(address{name: maskEdge})
	n.integer(sub, table, bytes)
	n.load(n.mask, address{base: table})
}

// eachTailLane emits an instruction, given its address and lane, for each of the
// one to three lanes of the tail. NEON has no masked loads or stores.
func (n *neon) eachTailLane(at address, format string, v vec) {
	pointer, done := n.pointer(at), n.f.newLabel("moved")
	for lane := range 3 {
		if lane > 0 {
			n.jumpIf(n.tail, equal, imm(4*lane), done)
		}
		n.f.emit(format, pointer, v.n, lane)
	}
	n.f.place(done)
}

func (n *neon) loadTail(dst vec, at address) {
	n.f.clear(dst)
	n.eachTailLane(at, "VLD1.P 4(%s), V%d.S[%d]", dst)
}

func (n *neon) storeTail(at address, src vec) {
	n.eachTailLane(at, "VST1.P V%[2]d.S[%[3]d], 4(%[1]s)", src)
}
func (n *neon) fillPastTail(dst, fill vec) { n.encoded("bif", dst.n, fill.n, n.mask.n) }

// loadWord loads a word into the first lane of a new register.
func loadWord(f *function, at address) vec {
	v := f.vec()
	f.emit("FMOVS (%s)(%s), F%d", at.base, at.index, v.n)
	return v
}

// byElement is the step for an instruction that multiplies by one lane.
func byElement(form string) func(*function, []vec, []vec, vec) {
	return oneInstruction(func(f *function, sum, a, w vec) { f.emit("%s", arm64(form, sum.n, w.n, a.n)) })
}

var (
	neonF32 = arithmetic{load: loadWord, step: byElement("fmla element")}
	neonDot = arithmetic{quantised: true, load: loadWord, step: byElement("sdot element")}

	// Without SDOT, pairs of products are summed in 16 bits, which hold 2*128*127.
	neonInt8 = arithmetic{quantised: true, step: func(f *function, sums, w []vec, a vec) {
		n, low, high := f.machine.(*neon), f.vec(), f.vec()
		for j, sum := range sums {
			n.encoded("smull", low.n, w[j].n, a.n)
			n.encoded("smull2", high.n, w[j].n, a.n)
			n.encoded("addp", low.n, low.n, high.n)
			n.encoded("sadalp", sum.n, low.n)
		}
	}}
)
