package main

import (
	"context"
	"encoding/json"
	"path/filepath"
	"sync"

	"github.com/apache/beam/sdks/v2/go/pkg/beam/io/filesystem"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/register"

	"github.com/vitshield/vitshield"
	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/pixels"
)

func init() {
	register.Function3x1(list)
	register.DoFn4x1[context.Context, string, func(string), func(string), error](&checkFn{})
	register.Emitter1[string]()
}

// checkFn turns a path into the line that "vitshield check --json" prints. Beam sends its exported fields to the workers.
type checkFn struct {
	Bundle string
	Seed   uint64
	Seeded bool

	guard *detect.Guard
}

// guards holds one guard for each bundle. A worker makes a checkFn for each of its threads, and they share the weights.
var guards = struct {
	sync.Mutex
	byBundle map[string]*detect.Guard
}{byBundle: map[string]*detect.Guard{}}

// Setup fails the job if the guard doesn't load, as that is no fault of an image.
func (f *checkFn) Setup(ctx context.Context) (err error) {
	guards.Lock()
	defer guards.Unlock()
	if guards.byBundle[f.Bundle] == nil {
		guards.byBundle[f.Bundle], err = vitshield.Load(ctx, vitshield.Options{Bundle: f.Bundle})
	}
	f.guard = guards.byBundle[f.Bundle]
	return err
}

func (f *checkFn) ProcessElement(ctx context.Context, path string, verdicts, failures func(string)) error {
	verdict, err := f.check(ctx, path)
	switch {
	case ctx.Err() != nil:
		return ctx.Err() // the runner tries these images again
	case err != nil:
		return emitJSON(failures, map[string]string{"path": path, "error": err.Error()})
	}
	return emitJSON(verdicts, struct {
		Path string `json:"path"`
		detect.Verdict
	}{path, verdict})
}

func (f *checkFn) check(ctx context.Context, path string) (none detect.Verdict, _ error) {
	files, err := filesystem.New(ctx, path)
	if err != nil {
		return none, err
	}
	defer files.Close()
	file, err := files.OpenRead(ctx, path)
	if err != nil {
		return none, err
	}
	defer file.Close()
	img, err := pixels.Decode(file)
	if err != nil {
		return none, err
	}
	if !f.Seeded {
		return f.guard.Check(ctx, img)
	}
	// As in the command, the draws come from the seed and the base name, so it doesn't matter which worker gets the image.
	return f.guard.CheckSeeded(ctx, img, new(nn.SeedFor(f.Seed, filepath.Base(path))))
}

func emitJSON(emit func(string), value any) error {
	line, err := json.Marshal(value)
	if err == nil {
		emit(string(line))
	}
	return err
}
