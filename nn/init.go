package nn

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
)

// FanIn is the deviation for Init that gives each matrix a deviation of 1/√inputs, and tokens and positions one of 0.02.
const FanIn = 0

// Init returns a Source of fresh weights. Biases and running means are zero, other vectors (gains) are one, and the rest is normal
// with the given deviation, cut off at twice that. A value depends only on the seed, its tensor's name and its place.
func Init(seed uint64, deviation float64) Source {
	return &initialiser{seed: seed, deviation: deviation}
}

type initialiser struct {
	seed      uint64
	deviation float64
	shapes    sync.Map // from Check, since Read is told only the name
}

// initRun is the number of values drawn from one generator, which lets a read start anywhere.
const initRun = 1024

func (in *initialiser) Check(name string, shape []int) error {
	in.shapes.Store(name, shapeOf(shape...))
	return nil
}

func (in *initialiser) Read(name string, offset int, dst []float32) error {
	known, ok := in.shapes.Load(name)
	if !ok {
		return fmt.Errorf("tensor %s was read before it was checked", name)
	}
	switch s := known.(shape); {
	case strings.HasSuffix(name, "bias"), strings.HasSuffix(name, "running_mean"):
		clear(dst)
	case s.rank == 1:
		for i := range dst {
			dst[i] = 1
		}
	case in.deviation != FanIn:
		in.draw(name, offset, dst, in.deviation)
	case strings.HasSuffix(name, "weight"):
		in.draw(name, offset, dst, 1/math.Sqrt(float64(s.size()/s.dims[0])))
	default:
		in.draw(name, offset, dst, 0.02)
	}
	return nil
}

func (in *initialiser) draw(name string, offset int, dst []float32, deviation float64) {
	var run [initRun]float32
	for len(dst) > 0 {
		random := rand.New(rand.NewChaCha8(SeedFor(in.seed, name+"/"+strconv.Itoa(offset/initRun))))
		for i := 0; i < len(run); {
			if v := random.NormFloat64(); math.Abs(v) <= 2 {
				run[i] = float32(v * deviation)
				i++
			}
		}
		n := copy(dst, run[offset%initRun:])
		offset, dst = offset+n, dst[n:]
	}
}
