package main

import "fmt"

// A byteMachine has the instructions that rows of 8-bit pixels need. A quad is 128 bits of a vector.
type byteMachine interface {
	// widen loads size-byte values into lanes of twice or four times that. Values of two bytes are signed.
	widen(dst vec, at address, size, laneSize int)
	shiftSigned(v vec, bits int) // to the right
	// packBytes limits each lane of four vectors to a byte, and makes them the bytes of that lane in the first.
	// It may overwrite the third. order holds the table called interleave.
	packBytes(v [4]vec, order vec)
	// shuffle picks v's bytes within each quad. An index of 128 gives zero.
	shuffle(v, order vec)
	loadQuadAt(dst vec, i int, at address) // quad 0 comes first
	storeQuad(at address, src vec, i int)
	// storeHalves stores the halves of quad i at two addresses.
	storeHalves(low, high address, src vec, i int)
}

func (f *function) bytes() byteMachine { return f.machine.(byteMachine) }

func (x *x86) widen(dst vec, at address, size, laneSize int) {
	names := map[[2]int]string{{1, 2}: "VPMOVZXBW", {1, 4}: "VPMOVZXBD", {2, 4}: "VPMOVSXWD"}
	x.instruction(names[[2]int{size, laneSize}], at, dst)
}

func (x *x86) shiftSigned(v vec, bits int) { x.instruction("VPSRAD", imm(bits), v, v) }
func (x *x86) shuffle(v, order vec)        { x.instruction("VPSHUFB", order, v, v) }

func (x *x86) packBytes(v [4]vec, order vec) {
	x.instruction("VPACKSSDW", v[1], v[0], v[0])
	x.instruction("VPACKSSDW", v[3], v[2], v[2])
	x.instruction("VPACKUSWB", v[2], v[0], v[0])
	x.shuffle(v[0], order)
}

func (x *x86) loadQuadAt(dst vec, i int, at address) {
	if i == 0 {
		x.instruction("VMOVDQU", at, xmm(dst))
	} else {
		x.instruction("VINSERTI128", imm(i), at, dst, dst)
	}
}

func (x *x86) storeQuad(at address, src vec, i int) {
	if i == 0 {
		x.instruction("VMOVDQU", xmm(src), at)
	} else {
		x.instruction("VEXTRACTI128", imm(i), src, at)
	}
}

func (x *x86) storeHalves(low, high address, src vec, i int) {
	x.f.scope(func() {
		quad := src
		if i > 0 {
			quad = x.f.vec()
			x.instruction("VEXTRACTI128", imm(i), src, xmm(quad))
		}
		x.instruction("VMOVQ", xmm(quad), low)
		x.instruction("VMOVHPS", xmm(quad), high)
	})
}

func (n *neon) widen(dst vec, at address, size, laneSize int) {
	load := "FMOVD"
	if laneSize == 4*size {
		load = "FMOVS"
	}
	n.f.emit("%s %d(%s), F%d", load, at.offset, at.base, dst.n)
	if size == 2 {
		n.encoded("sxtl", dst.n, dst.n)
		return
	}
	n.f.emit("VUXTL V%d.B8, V%[1]d.H8", dst.n)
	if laneSize == 4 {
		n.f.emit("VUXTL V%d.H4, V%[1]d.S4", dst.n)
	}
}

func (n *neon) shiftSigned(v vec, bits int) { n.encoded(fmt.Sprint("sshr ", bits), v.n, v.n) }

func (n *neon) shuffle(v, order vec) {
	n.f.emit("VTBL V%d.B16, [V%d.B16], V%[2]d.B16", order.n, v.n)
}

func (n *neon) packBytes(v [4]vec, order vec) {
	for _, i := range []int{0, 2} {
		n.encoded("sqxtn", v[i].n, v[i].n)
		n.encoded("sqxtn2", v[i].n, v[i+1].n)
	}
	n.encoded("sqxtun", v[0].n, v[0].n)
	n.encoded("sqxtun2", v[0].n, v[2].n)
	n.shuffle(v[0], order)
}

func (n *neon) loadQuadAt(dst vec, _ int, at address) { n.load(dst, at) }
func (n *neon) storeQuad(at address, src vec, _ int)  { n.store(at, src) }

func (n *neon) storeHalves(low, high address, src vec, _ int) {
	for half, at := range []address{low, high} {
		n.f.emit("VST1 V%d.D[%d], (%s)", src.n, half, n.pointer(at))
	}
}
