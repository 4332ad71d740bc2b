package main

import "fmt"

// A target describes an instruction set.
type target struct {
	name       string
	lanes      int // 32-bit values in a vector
	vectors    int // registers
	gprs       []gpr
	strip      int // columns in the widest tile of a product
	unroll     int // words in one turn of a product's inner loop
	newMachine func(*function) machine
}

func (t target) vectorBytes() int { return 4 * t.lanes }

// A gpr is a general register, or an immediate made by imm.
type gpr string

func imm(n int) gpr { return gpr(fmt.Sprintf("$%d", n)) }

// An address is base+index+offset, or, if it has a name, an argument or symbol.
type address struct {
	base, index gpr
	offset      int
	name        string
}

// A vec is a vector register or, as a source only, a whole vector in memory.
type vec struct {
	n      int
	memory *address
}

func vectorAt(base gpr, offset int) vec { return vec{memory: &address{base: base, offset: offset}} }

// An op is an operation on each lane of vectors, or on general registers.
type op int

const (
	add op = iota
	sub
	mul
	div
	maximum // keeps a NaN in its second source
	minimum // likewise
	and
	or
	xor
	addInt
	subInt
	mulInt
	mulAdd  // dst += a*b
	mulSub  // dst -= a*b
	zipLow  // within each 128 bits: a0 b0 a1 b1
	zipHigh // a2 b2 a3 b3

	move
	sqrt
	toInt // rounds to nearest even
	toFloat

	shiftLeft
	shiftRight
)

// A condition compares signed integers. Both assemblers spell these alike.
type condition string

const (
	less       condition = "LT"
	equal      condition = "EQ"
	greater    condition = "GT"
	notLess    condition = "GE"
	notGreater condition = "LE"
)

// A machine emits the instructions that routines are written in.
type machine interface {
	// integer does dst = dst op src, or dst = src for move.
	integer(o op, dst, src gpr)
	loadInt(dst gpr, from string)
	jumpIf(a gpr, c condition, b gpr, label string)
	// prefetch brings a line into the second-level cache.
	prefetch(at gpr)
	leave()

	binary(o op, dst, a, b vec)
	unary(o op, dst, a vec)
	// shiftLanes shifts left, or right if bits is negative.
	shiftLanes(dst, a vec, bits int)
	// horner does p = p*x + c.
	horner(p, x, c vec)
	// swap exchanges lanes that are distance apart, a power of two.
	swap(dst, a vec, distance int)

	// constant returns these bits in every lane.
	constant(bits uint32) vec
	broadcast(dst vec, at address)
	spreadInt(dst vec, src gpr)
	load(dst vec, at address)
	store(at address, src vec)
	storeFirst(result string, src vec)
	// storeBytes stores the low byte of each lane, and may overwrite src.
	storeBytes(to gpr, src vec)
	// loadQuad loads the i-th group of four lanes. Group 0 comes first.
	loadQuad(dst vec, i int, from gpr)

	// setTail says how many bytes, less than a vector's, the three after it cover.
	setTail(bytes gpr)
	loadTail(dst vec, at address) // the other lanes become zero
	storeTail(at address, src vec)
	fillPastTail(dst, fill vec)
}
