package main

import (
	"encoding/binary"
	"fmt"
	"strings"
)

// This file encodes the instructions that Go's assembler lacks. Each line that it
// makes ends in a comment in the GNU assembler's syntax, which a test assembles
// to check the bytes. Registers are given destination first.

// x86Line lays out an instruction of five or six bytes.
func x86Line(code []byte, gnu string) string {
	rest := fmt.Sprintf("BYTE $0x%02x", code[4])
	if len(code) == 6 {
		rest = fmt.Sprintf("WORD $0x%04x", binary.LittleEndian.Uint16(code[4:]))
	}
	return fmt.Sprintf("LONG $0x%08x; %s // %s", binary.LittleEndian.Uint32(code), rest, gnu)
}

// inverted returns a bit of a register number, as VEX and EVEX prefixes hold it.
func inverted(register, bit int) byte { return byte(^register >> bit & 1) }

func modRM(reg, rm int) byte { return byte(0xc0 | reg&7<<3 | rm&7) }

const map0F38, prefix66, prefixF3 = 2, 1, 2

// evex encodes EVEX.512.F3.0F38.W0 on registers, unmasked.
func evex(opcode byte, reg, vvvv, rm int) []byte {
	return []byte{
		0x62,
		inverted(reg, 3)<<7 | inverted(rm, 4)<<6 | inverted(rm, 3)<<5 | inverted(reg, 4)<<4 | map0F38,
		byte(^vvvv&15)<<3 | 1<<2 | prefixF3,
		2<<5 | inverted(vvvv, 4)<<3,
		opcode, modRM(reg, rm),
	}
}

func vdpbf16ps(sum, a, b int) string {
	return x86Line(evex(0x52, sum, a, b), fmt.Sprintf("vdpbf16ps %%zmm%d, %%zmm%d, %%zmm%d", b, a, sum))
}

func vcvtneps2bf16(dst, src int) string {
	return x86Line(evex(0x72, dst, 0, src), fmt.Sprintf("vcvtneps2bf16 %%zmm%d, %%ymm%d", src, dst))
}

// vexVPDPBUSD is AVX-VNNI's form, VEX.256.66.0F38.W0 50. Go's assembler always
// picks the EVEX one, which needs AVX-512.
func vexVPDPBUSD(sum, unsigned, signed int) string {
	code := []byte{
		0xc4,
		inverted(sum, 3)<<7 | 1<<6 | inverted(signed, 3)<<5 | map0F38,
		byte(^unsigned&15)<<3 | 1<<2 | prefix66,
		0x50, modRM(sum, signed),
	}
	return x86Line(code, fmt.Sprintf("{vex} vpdpbusd %%ymm%d, %%ymm%d, %%ymm%d", signed, unsigned, sum))
}

// x86Numbers gives each general register's number and GNU name.
var x86Numbers = map[gpr]struct {
	n    int
	name string
}{
	"AX": {0, "rax"}, "CX": {1, "rcx"}, "DX": {2, "rdx"}, "BX": {3, "rbx"}, "SI": {6, "rsi"}, "DI": {7, "rdi"},
	"R8": {8, "r8"}, "R9": {9, "r9"}, "R10": {10, "r10"}, "R11": {11, "r11"},
}

const prefixF2 = 3

// amx encodes VEX.128.0F38.W0, up to its opcode.
func amx(prefix, opcode byte, vvvv, index, base int) []byte {
	return []byte{0xc4, 1<<7 | inverted(index, 3)<<6 | inverted(base, 3)<<5 | map0F38, byte(^vvvv&15)<<3 | prefix, opcode}
}

// tileAccess encodes a load or store of a tile. R12 and R13, which need other forms, are not in x86Numbers.
func tileAccess(prefix byte, tile int, base, stride gpr) (code []byte, memory string) {
	b, i := x86Numbers[base], x86Numbers[stride]
	if b.name == "" || i.name == "" {
		panic("no encoding for " + base + " or " + stride)
	}
	return append(amx(prefix, 0x4b, 0, i.n, b.n), byte(tile<<3|4), byte(i.n&7<<3|b.n&7)), fmt.Sprintf("(%%%s,%%%s,1)", b.name, i.name)
}

func tileloadd(tile int, base, stride gpr) string {
	code, memory := tileAccess(prefixF2, tile, base, stride)
	return x86Line(code, fmt.Sprintf("tileloadd %s, %%tmm%d", memory, tile))
}

func tilestored(tile int, base, stride gpr) string {
	code, memory := tileAccess(prefixF3, tile, base, stride)
	return x86Line(code, fmt.Sprintf("tilestored %%tmm%d, %s", tile, memory))
}

func ldtilecfg(at gpr) string {
	r := x86Numbers[at]
	return x86Line(append(amx(0, 0x49, 0, 0, r.n), byte(r.n&7)), fmt.Sprintf("ldtilecfg (%%%s)", r.name))
}

func tilerelease() string { return x86Line(append(amx(0, 0x49, 0, 0, 0), modRM(0, 0)), "tilerelease") }

func tileProduct(name string, prefix, opcode byte) func(sum, a, w int) string {
	return func(sum, a, w int) string {
		return x86Line(append(amx(prefix, opcode, w, 0, 0), modRM(sum, a)), fmt.Sprintf("%s %%tmm%d, %%tmm%d, %%tmm%d", name, w, a, sum))
	}
}

var tdpbf16ps, tdpbusd = tileProduct("tdpbf16ps", prefixF3, 0x5c), tileProduct("tdpbusd", prefix66, 0x5e)

const (
	threeS4  = "v%d.4s, v%d.4s, v%d.4s"
	twoS4    = "v%d.4s, v%d.4s"
	threeB16 = "v%d.16b, v%d.16b, v%d.16b"
)

// arm64Forms holds each instruction with its register fields zero. The first
// word of a key is the mnemonic.
var arm64Forms = map[string]struct {
	bits     uint32
	operands string
}{
	"fadd":         {0x4e20d400, threeS4},
	"fsub":         {0x4ea0d400, threeS4},
	"fmul":         {0x6e20dc00, threeS4},
	"fdiv":         {0x6e20fc00, threeS4},
	"fmax":         {0x4e20f400, threeS4},
	"fmin":         {0x4ea0f400, threeS4},
	"fmla":         {0x4e20cc00, threeS4},
	"fmls":         {0x4ea0cc00, threeS4},
	"add":          {0x4ea08400, threeS4},
	"sub":          {0x6ea08400, threeS4},
	"mul":          {0x4ea09c00, threeS4},
	"zip1":         {0x4e803800, threeS4},
	"zip2":         {0x4e807800, threeS4},
	"and":          {0x4e201c00, threeB16},
	"orr":          {0x4ea01c00, threeB16},
	"eor":          {0x6e201c00, threeB16},
	"bif":          {0x6ee01c00, threeB16},
	"fsqrt":        {0x6ea1f800, twoS4},
	"fcvtns":       {0x4e21a800, twoS4},
	"scvtf":        {0x4e21d800, twoS4},
	"fmla element": {0x4f801000, "v%d.4s, v%d.4s, v%d.s[0]"},
	"sdot element": {0x4f80e000, "v%d.4s, v%d.16b, v%d.4b[0]"},
	"smull":        {0x0e20c000, "v%d.8h, v%d.8b, v%d.8b"},
	"smull2":       {0x4e20c000, "v%d.8h, v%d.16b, v%d.16b"},
	"addp":         {0x4e60bc00, "v%d.8h, v%d.8h, v%d.8h"},
	"sadalp":       {0x4e606800, "v%d.4s, v%d.8h"},
	"sxtl":         {0x0f10a400, "v%d.4s, v%d.4h"},
	"sqxtn":        {0x0e614800, "v%d.4h, v%d.4s"},
	"sqxtn2":       {0x4e614800, "v%d.8h, v%d.4s"},
	"sqxtun":       {0x2e212800, "v%d.8b, v%d.8h"},
	"sqxtun2":      {0x6e212800, "v%d.16b, v%d.8h"},
	"sshr 11":      {0x4f350400, twoS4 + ", #11"},
	"sshr 16":      {0x4f300400, twoS4 + ", #16"},
	"sshr 18":      {0x4f2e0400, twoS4 + ", #18"},
	"ldr q":        {0x3ce06800, "q%d, [x%d, x%d]"},
	"str q":        {0x3ca06800, "q%d, [x%d, x%d]"},
}

func arm64(name string, registers ...int) string {
	form, ok := arm64Forms[name]
	if !ok {
		panic("no encoding for " + name)
	}
	operands := make([]any, len(registers))
	for i, r := range registers {
		form.bits |= uint32(r) << []int{0, 5, 16}[i]
		operands[i] = r
	}
	mnemonic, _, _ := strings.Cut(name, " ")
	return fmt.Sprintf("WORD $0x%08x // %s %s", form.bits, mnemonic, fmt.Sprintf(form.operands, operands...))
}
