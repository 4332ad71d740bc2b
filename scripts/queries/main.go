// Queries makes the figures of docs/results/queries.md, about attackers who can only send images to a guard. It prints a line
// of JSON for each image.
//
//	go run ./scripts/queries ask MODEL CALIBRATION CLEAN_IMAGE...
//	go run ./scripts/queries resend MODEL CALIBRATION ATTACKED_IMAGE...
//	go run ./scripts/queries plant MODEL CALIBRATION CLEAN_IMAGE...
package main

import (
	"context"
	"encoding/json"
	"image"
	"log"
	"os"
	"path/filepath"

	"github.com/vitshield/vitshield"
	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/pixels"
)

const (
	queries = 2000
	eps     = 8.0 / 255
)

// A trial is one experiment on one image. Its tape is seeded by the file's name.
type trial struct {
	guard *detect.Guard
	tape  *nn.Tape
	name  string
	image image.Image
	sent  uint64
}

func main() {
	experiments := map[string]func(*trial) any{"ask": ask, "resend": resend, "plant": plant}
	if len(os.Args) < 5 || experiments[os.Args[1]] == nil {
		log.Fatal("usage: queries ask|resend|plant MODEL CALIBRATION IMAGE...")
	}
	ctx := context.Background()
	guard := must(vitshield.Load(ctx, vitshield.Options{Model: os.Args[2], Calibration: os.Args[3]}))
	tape, out := nn.NewTape(ctx), json.NewEncoder(os.Stdout)
	for _, path := range os.Args[4:] {
		t := &trial{guard: guard, tape: tape, name: filepath.Base(path), image: must(pixels.Open(path))}
		tape.Reset(ctx)
		tape.Seed(nn.SeedFor(1, t.name))
		must(0, out.Encode(map[string]any{"path": path, "result": experiments[os.Args[1]](t)}))
	}
}

// passes sends an image to a guard, with draws that no other query has.
func (t *trial) passes(g *detect.Guard, img image.Image) bool {
	t.sent++
	return must(g.CheckSeeded(t.tape.Context(), img, new(nn.SeedFor(t.sent, "query "+t.name)))).Passed()
}

func (t *trial) label(img image.Image) int {
	return must(nn.Classify(t.tape, t.guard.Config().Model, img)).Label
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
