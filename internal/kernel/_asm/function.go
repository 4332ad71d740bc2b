package main

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/types"
	"math"
	"slices"
	"strings"
)

// A function is a routine being written. It hands out registers and labels.
type function struct {
	target
	machine
	file *file

	prologue, body strings.Builder
	out            *strings.Builder
	offsets        map[string]int // of arguments and results
	labels         int

	// Temporary vectors are handed out upwards, and those that live throughout downwards.
	usedGPRs, usedVectors, mostVectors, pinned int
	hoisted                                    map[uint32]vec

	columnLoop
}

// function declares a routine and writes it by calling write.
func (file *file) function(t target, name, signature string, write func(*function)) {
	f := &function{target: t, file: file, hoisted: map[uint32]vec{}}
	f.machine, f.out = t.newMachine(f), &f.body
	size := f.layOut(signature)
	write(f)
	f.leave()
	if f.mostVectors+f.pinned > t.vectors {
		panic(name + " needs too many vector registers")
	}
	fmt.Fprintf(&file.declarations, "\n//go:noescape\nfunc %s%s\n", name, signature)
	fmt.Fprintf(&file.text, "\n// func %s%s\nTEXT ·%[1]s(SB), NOSPLIT, $0-%[3]d\n%s%s", name, signature, size, &f.prologue, &f.body)
}

// layOut places the arguments and results on the stack, and returns their size.
// In every signature here the fields are aligned as they come.
func (f *function) layOut(signature string) (size int) {
	sizes := map[string]int{"Matrix": 48, "int": 8, "float32": 4, "int32": 4}
	parsed, err := parser.ParseExpr("func" + signature)
	if err != nil {
		panic(err)
	}
	f.offsets = map[string]int{}
	for node := range ast.Preorder(parsed) {
		if field, ok := node.(*ast.Field); ok {
			for _, name := range field.Names {
				f.offsets[name.Name] = size
				switch field.Type.(type) {
				case *ast.ArrayType:
					size += 24
				case *ast.StarExpr:
					size += 8
				default:
					size += sizes[types.ExprString(field.Type)]
				}
			}
		}
	}
	return size
}

// arg returns the operand for an argument, or a part of one, such as dst_Rows.
func (f *function) arg(name string) string {
	whole, part, _ := strings.Cut(name, "_")
	within := map[string]int{"len": 8, "Rows": 24, "Cols": 32, "Stride": 40}[part]
	return fmt.Sprintf("%s+%d(FP)", name, f.offsets[whole]+within)
}

func (f *function) emit(format string, args ...any) {
	fmt.Fprintf(f.out, "\t"+format+"\n", args...)
}

func (f *function) newLabel(name string) string {
	f.labels++
	return fmt.Sprintf("%s%d", name, f.labels)
}

func (f *function) place(label string) { fmt.Fprintf(f.out, "%s:\n", label) }

// here places a new label.
func (f *function) here(name string) string {
	label := f.newLabel(name)
	f.place(label)
	return label
}

// unless emits body, to be skipped if the condition holds.
func (f *function) unless(a gpr, c condition, b gpr, body func()) {
	skip := f.newLabel("skip")
	f.jumpIf(a, c, b, skip)
	f.scope(body)
	f.place(skip)
}

// repeat emits body, to be run count times and at least once. It counts count down.
func (f *function) repeat(count gpr, body func()) {
	loop := f.here("loop")
	f.scope(body)
	f.integer(sub, count, imm(1))
	f.jumpIf(count, greater, imm(0), loop)
}

// scope frees the registers that body takes.
func (f *function) scope(body func()) {
	gprs, vectors := f.usedGPRs, f.usedVectors
	body()
	f.usedGPRs, f.usedVectors = gprs, vectors
}

func (f *function) gpr() gpr {
	f.usedGPRs++
	return f.gprs[f.usedGPRs-1]
}

// intFrom loads a new register from an operand in memory.
func (f *function) intFrom(operand string) gpr {
	r := f.gpr()
	f.loadInt(r, operand)
	return r
}

// bytesFrom is intFrom for a number of words, which it turns into bytes.
func (f *function) bytesFrom(operand string) gpr {
	r := f.intFrom(operand)
	f.integer(shiftLeft, r, imm(2))
	return r
}

func (f *function) copyOf(src gpr) gpr {
	r := f.gpr()
	f.integer(move, r, src)
	return r
}

func (f *function) vec() vec {
	f.usedVectors++
	f.mostVectors = max(f.mostVectors, f.usedVectors)
	return vec{n: f.usedVectors - 1}
}

func (f *function) vecs(n int) []vec {
	vs := make([]vec, n)
	for i := range vs {
		vs[i] = f.vec()
	}
	return vs
}

// pin returns a vector register that no scope frees.
func (f *function) pin() vec {
	f.pinned++
	return vec{n: f.vectors - f.pinned}
}

// inRegister returns v, loaded first if it is in memory.
func (f *function) inRegister(v vec) vec {
	if v.memory == nil {
		return v
	}
	r := f.vec()
	f.load(r, *v.memory)
	return r
}

// result computes into a new register.
func (f *function) result(o op, a, b vec) vec {
	v := f.vec()
	f.binary(o, v, a, b)
	return v
}

// apply does v = v op a.
func (f *function) apply(o op, v, a vec) { f.binary(o, v, v, a) }

func (f *function) clear(v vec) { f.binary(xor, v, v, v) }

func (f *function) zeros() vec {
	v := f.vec()
	f.clear(v)
	return v
}

// spread broadcasts a word into a new register.
func (f *function) spread(at address) vec {
	v := f.vec()
	f.broadcast(v, at)
	return v
}

func (f *function) spreadArg(name string) vec { return f.spread(address{name: f.arg(name)}) }

func (f *function) float(x float64) vec { return f.constant(math.Float32bits(float32(x))) }

// pooled returns the address of a constant.
func (f *function) pooled(bits uint32) address {
	if !slices.Contains(f.file.constants, bits) {
		f.file.constants = append(f.file.constants, bits)
	}
	return address{name: fmt.Sprintf("constants<>+%d(SB)", constantBytes*slices.Index(f.file.constants, bits))}
}

// hoist returns a register that the prologue fills with a constant.
func (f *function) hoist(bits uint32) vec {
	v, ok := f.hoisted[bits]
	if !ok {
		v = f.pin()
		f.hoisted[bits] = v
		f.out = &f.prologue
		f.broadcast(v, f.pooled(bits))
		f.out = &f.body
	}
	return v
}

// reduce leaves the result of o over all of v's lanes in each of them.
func (f *function) reduce(o op, v vec) {
	f.scope(func() {
		other := f.vec()
		for distance := f.lanes / 2; distance > 0; distance /= 2 {
			f.swap(other, v, distance)
			f.apply(o, v, other)
		}
	})
}
