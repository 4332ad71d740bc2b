// Patch attacks the images that the preset patch guarantees, and counts what gets through, for docs/results/patch.md.
//
//	go run ./scripts/patch MODEL CALIBRATION CLEAN_IMAGE...
package main

import (
	"context"
	"fmt"
	"log"
	"math"
	"os"
	"path/filepath"

	"github.com/vitshield/vitshield"
	"github.com/vitshield/vitshield/attack"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/pixels"
)

const steps = 60

// square fills a square at a random place with whatever most favours the runner-up, by steps along the gradient's sign.
type square struct{ side int }

func (s square) Perturb(t *nn.Tape, dst nn.Tensor, m nn.Model, x nn.Tensor, y []int) error {
	copy(dst.Data, x.Data)
	top, left := t.Rand().IntN(x.Dim(1)-s.side+1), t.Rand().IntN(x.Dim(2)-s.side+1)
	for step := range steps {
		mark := t.Mark()
		watched := t.Watch(t.Clone(dst))
		if err := t.Backward(attack.Lead(t, m.Forward(t, watched, nn.Probe{}), y[0])); err != nil {
			return err
		}
		grad, length := t.Grad(watched).Data, 0.2*(1-float64(step)/steps)
		for row := top; row < top+s.side; row++ {
			first := 3 * (row*x.Dim(2) + left)
			for i := first; i < first+3*s.side; i++ {
				dst.Data[i] = min(max(dst.Data[i]-float32(math.Copysign(length, float64(grad[i]))), 0), 1)
			}
		}
		t.Rewind(mark)
	}
	return nil
}

type tally struct{ Attacked, Fooled, Through, Recovered int }

func main() {
	if len(os.Args) < 4 {
		log.Fatal("usage: patch MODEL CALIBRATION IMAGE...")
	}
	ctx := context.Background()
	guard := must(vitshield.Load(ctx, vitshield.Options{Model: os.Args[1], Calibration: os.Args[2]}))
	fool := attack.NewPatchFool()
	fool.Count, fool.Steps, fool.Attention = 1, steps, 0
	attacks := map[string]attack.Attack{"patch-fool": fool, "square": square{guard.Config().PatchSize()}}
	tallies, tape := map[string]tally{}, nn.NewTape(ctx)
	for _, path := range os.Args[3:] {
		img := must(pixels.Open(path))
		if !must(guard.Guarantee(ctx, img)).Holds {
			continue
		}
		for name, a := range attacks {
			tape.Seed(nn.SeedFor(1, filepath.Base(path)))
			r := must(attack.Run(tape, a, guard.Config().Model, img, -1, attack.AtInput))
			v, count := must(guard.Check(ctx, r.Image)), tallies[name]
			count.Attacked++
			count.Fooled += oneIf(r.Success)
			count.Through += oneIf(r.Success && v.Passed())
			count.Recovered += oneIf(r.Success && v.Recovered != nil && v.Recovered.Label == r.Label)
			tallies[name] = count
		}
	}
	fmt.Printf("%+v\n", tallies)
}

func oneIf(yes bool) int {
	if yes {
		return 1
	}
	return 0
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
