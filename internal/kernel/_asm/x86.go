package main

import (
	"fmt"
	"strings"
)

// BP holds the frame pointer, and dynamic linking takes R15.
var x86GPRs = []gpr{"AX", "BX", "CX", "DX", "SI", "DI", "R8", "R9", "R10", "R11", "R12", "R13", "R14"}

var (
	avx2   = target{name: "AVX2", lanes: 8, vectors: 16, gprs: x86GPRs, strip: 16, unroll: 4, newMachine: newX86}
	avx512 = target{name: "AVX512", lanes: 16, vectors: 32, gprs: x86GPRs, strip: 64, unroll: 1, newMachine: newX86}
)

// x86 is the machine for AVX2 with FMA, and for AVX-512 F, BW, DQ and VL.
type x86 struct {
	f    *function
	wide bool // AVX-512
	mask vec  // AVX2's tail mask; that of AVX-512 is K1
}

func newX86(f *function) machine { return &x86{f: f, wide: f.lanes == 16} }

// instruction emits one, with operands in the assembler's order: destination last.
func (x *x86) instruction(name string, operands ...any) {
	texts := make([]string, len(operands))
	for i, operand := range operands {
		texts[i] = x.operand(operand)
	}
	x.f.emit("%s %s", name, strings.Join(texts, ", "))
}

func (x *x86) operand(operand any) string {
	switch o := operand.(type) {
	case vec:
		if o.memory != nil {
			return x.operand(*o.memory)
		}
		return fmt.Sprint(x.choose("Y", "Z"), o.n)
	case address:
		if o.name != "" {
			return o.name
		}
		if o.index != "" {
			return fmt.Sprintf("%d(%s)(%s*1)", o.offset, o.base, o.index)
		}
		return fmt.Sprintf("%d(%s)", o.offset, o.base)
	}
	return fmt.Sprint(operand)
}

func (x *x86) choose(forAVX2, forAVX512 string) string {
	if x.wide {
		return forAVX512
	}
	return forAVX2
}

func xmm(v vec) string { return fmt.Sprint("X", v.n) }

func (x *x86) integer(o op, dst, src gpr) {
	if o == minimum {
		x.instruction("CMPQ", dst, src)
		x.instruction("CMOVQHI", src, dst)
		return
	}
	names := map[op]string{move: "MOVQ", add: "ADDQ", sub: "SUBQ", mul: "IMULQ", and: "ANDQ", shiftLeft: "SHLQ", shiftRight: "SHRQ"}
	x.instruction(names[o], src, dst)
}

func (x *x86) loadInt(dst gpr, from string) { x.instruction("MOVQ", from, dst) }

func (x *x86) jumpIf(a gpr, c condition, b gpr, label string) {
	x.instruction("CMPQ", a, b)
	x.instruction("J"+string(c), label)
}

func (x *x86) prefetch(at gpr) { x.instruction("PREFETCHT1", address{base: at}) }

func (x *x86) leave() {
	x.f.emit("VZEROUPPER")
	x.f.emit("RET")
}

var x86Names = map[op]string{
	add: "VADDPS", sub: "VSUBPS", mul: "VMULPS", div: "VDIVPS", maximum: "VMAXPS", minimum: "VMINPS",
	and: "VANDPS", or: "VORPS", xor: "VXORPS", addInt: "VPADDD", subInt: "VPSUBD", mulInt: "VPMULLD",
	mulAdd: "VFMADD231PS", mulSub: "VFNMADD231PS", zipLow: "VUNPCKLPS", zipHigh: "VUNPCKHPS",
	move: "VMOVUPS", sqrt: "VSQRTPS", toInt: "VCVTPS2DQ", toFloat: "VCVTDQ2PS",
}

func (x *x86) binary(o op, dst, a, b vec) {
	x.f.scope(func() { x.instruction(x86Names[o], b, x.f.inRegister(a), dst) })
}

func (x *x86) unary(o op, dst, a vec) { x.instruction(x86Names[o], a, dst) }
func (x *x86) horner(p, v, c vec)     { x.instruction("VFMADD213PS", c, v, p) }

func (x *x86) shiftLanes(dst, a vec, bits int) {
	if bits < 0 {
		x.instruction("VPSRLD", imm(-bits), a, dst)
	} else {
		x.instruction("VPSLLD", imm(bits), a, dst)
	}
}

func (x *x86) swap(dst, a vec, distance int) {
	const neighbours, halves = 0b10_11_00_01, 0b01_00_11_10
	switch {
	case distance == 1:
		x.instruction("VPERMILPS", imm(neighbours), a, dst)
	case distance == 2:
		x.instruction("VPERMILPS", imm(halves), a, dst)
	case distance == 8:
		x.instruction("VSHUFF32X4", imm(halves), a, a, dst)
	case x.wide:
		x.instruction("VSHUFF32X4", imm(neighbours), a, a, dst)
	default:
		x.instruction("VPERM2F128", imm(1), a, a, dst)
	}
}

// AVX2 has too few registers to keep constants in.
func (x *x86) constant(bits uint32) vec {
	if x.wide {
		return x.f.hoist(bits)
	}
	at := x.f.pooled(bits)
	return vec{memory: &at}
}

func (x *x86) broadcast(dst vec, at address)     { x.instruction("VBROADCASTSS", at, dst) }
func (x *x86) load(dst vec, at address)          { x.instruction("VMOVUPS", at, dst) }
func (x *x86) store(at address, src vec)         { x.instruction("VMOVUPS", src, at) }
func (x *x86) storeFirst(result string, src vec) { x.instruction("VMOVSS", xmm(src), result) }

func (x *x86) spreadInt(dst vec, src gpr) {
	x.instruction("VMOVD", src, xmm(dst))
	x.instruction("VPBROADCASTD", xmm(dst), dst)
}

func (x *x86) storeBytes(to gpr, src vec) {
	if x.wide {
		x.instruction("VPMOVDB", src, address{base: to})
		return
	}
	high := x.f.vec()
	x.instruction("VPSHUFB", x.constant(0x0c080400), src, src)
	x.instruction("VEXTRACTI128", imm(1), src, xmm(high))
	x.instruction("VPUNPCKLDQ", xmm(high), xmm(src), xmm(src))
	x.instruction("VMOVQ", xmm(src), address{base: to})
}

func (x *x86) loadQuad(dst vec, i int, from gpr) {
	if i == 0 {
		x.instruction("VMOVUPS", address{base: from}, xmm(dst))
	} else {
		x.instruction(x.choose("VINSERTF128", "VINSERTF32X4"), imm(i), address{base: from}, dst, dst)
	}
}

func (x *x86) setTail(bytes gpr) {
	x.mask = x.f.pin()
	x.f.scope(func() {
		table := x.f.gpr()
		x.instruction("LEAQ", maskEdge, table)
		x.integer(sub, table, bytes)
		x.load(x.mask, address{base: table})
	})
	if x.wide {
		x.instruction("VPMOVD2M", x.mask, "K1")
	}
}

func (x *x86) loadTail(dst vec, at address) {
	x.instruction(x.choose("VMASKMOVPS", "VMOVUPS.Z"), at, x.tailMask(), dst)
}

func (x *x86) storeTail(at address, src vec) {
	x.instruction(x.choose("VMASKMOVPS", "VMOVUPS"), src, x.tailMask(), at)
}

func (x *x86) tailMask() string { return x.choose(x.operand(x.mask), "K1") }

func (x *x86) fillPastTail(dst, fill vec) {
	if x.wide {
		x.instruction("VBLENDMPS", dst, fill, "K1", dst)
		return
	}
	x.f.scope(func() { x.instruction("VBLENDVPS", x.mask, dst, x.f.inRegister(fill), dst) })
}

var (
	x86F32  = arithmetic{step: oneInstruction(func(f *function, sum, a, w vec) { f.binary(mulAdd, sum, a, w) })}
	x86BF16 = arithmetic{step: oneInstruction(func(f *function, sum, a, w vec) { f.emit("%s", vdpbf16ps(sum.n, a.n, w.n)) })}
	x86VNNI = arithmetic{quantised: true, unsigned: true, step: oneInstruction(func(f *function, sum, a, w vec) {
		if f.lanes == 16 {
			f.emit("VPDPBUSD Z%d, Z%d, Z%d", w.n, a.n, sum.n)
		} else {
			f.emit("%s", vexVPDPBUSD(sum.n, a.n, w.n))
		}
	})}
)
