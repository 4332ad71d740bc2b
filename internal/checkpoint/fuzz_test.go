package checkpoint_test

import (
	"context"
	"io/fs"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/vitshield/vitshield/internal/checkpoint"
	"github.com/vitshield/vitshield/internal/testmodel"
	"github.com/vitshield/vitshield/mae"
	"github.com/vitshield/vitshield/models"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/pixels"
)

// A target is one JSON file of a checkpoint of some kind.
type target struct {
	kind, file string
	folder     fs.FS
	text       []byte
}

func targets() (all []target) {
	for _, kind := range slices.Concat(testmodel.Classifiers, testmodel.Staged, []string{"mae", "timm-resnet"}) {
		folder := testmodel.Fixture(kind)
		if kind == "timm-resnet" {
			folder = os.DirFS("../../convnet/testdata/resnet18")
		}
		for _, file := range []string{checkpoint.ConfigFile, checkpoint.ProcessorFile, "adapter_config.json"} {
			if text, err := fs.ReadFile(folder, file); err == nil {
				all = append(all, target{kind, file, folder, text})
			}
		}
	}
	return all
}

// Open serves the checkpoint with the target's text in place of the file's own.
func (c target) Open(name string) (fs.File, error) {
	if name == c.file {
		return fstest.MapFS{name: {Data: c.text}}.Open(name)
	}
	return c.folder.Open(name)
}

// load returns the model's geometry, and a pass over an image of its size.
func (c target) load(ctx context.Context) (pixels.Preprocess, func(*nn.Tape, nn.Tensor) nn.Tensor, error) {
	var m nn.Model
	var err error
	switch o := (nn.LoadOptions{Precision: nn.F32}); c.kind {
	case "mae":
		painter, err := mae.Load(ctx, c, o)
		if err != nil {
			return pixels.Preprocess{}, nil, err
		}
		return painter.Config().Preprocess, mae.Recovery{Model: painter, Ratio: 0.5, Masks: 1}.Restore, nil
	default:
		m, err = models.Load(ctx, c, o)
	}
	if err != nil {
		return pixels.Preprocess{}, nil, err
	}
	return m.Info().Preprocess, func(t *nn.Tape, x nn.Tensor) nn.Tensor { return m.Forward(t, x, nn.Probe{}) }, nil
}

var picture = testmodel.Images(1, 1)[0]

// check holds that a checkpoint is refused in little memory, by an error that names a file, or else computes finite values.
func (c target) check(t *testing.T) (loaded bool) {
	var p pixels.Preprocess
	var pass func(*nn.Tape, nn.Tensor) nn.Tensor
	var err error
	allocated := testmodel.Allocated(func() { p, pass, err = c.load(t.Context()) })
	if err != nil {
		if text := err.Error(); allocated > 32<<20 || !strings.Contains(text, ".json") && !strings.Contains(text, ".safetensors") {
			t.Errorf("%s took %d bytes to refuse, with the error %q:\n%s", c.kind, allocated, err, c.text)
		}
		return false
	}
	if max(p.Width, p.Height, p.ResizeWidth, p.ResizeHeight, p.ShortSide) > 256 {
		return true // valid, but slow
	}
	tape := nn.NewTape(t.Context())
	y := pass(tape, tape.Input(picture, p))
	if tape.Err() != nil || slices.ContainsFunc(y.Data, func(v float32) bool { return math.IsNaN(float64(v - v)) }) {
		t.Errorf("%s loaded, but gives NaN or the error %v:\n%s", c.kind, tape.Err(), c.text)
	}
	return true
}

func TestEditedConfigsAreRefusedOrWork(t *testing.T) {
	random, outcomes := rand.New(rand.NewPCG(1, 1)), map[bool]int{}
	for _, c := range targets() {
		text := c.text
		for range 12 {
			c.text = testmodel.Spoil(text, uint(random.Uint32()), testmodel.OddValues[random.IntN(len(testmodel.OddValues))])
			outcomes[c.check(t)]++
		}
	}
	if outcomes[true] < 50 || outcomes[false] < 50 {
		t.Errorf("%d edits loaded and %d were refused: the test no longer reaches both", outcomes[true], outcomes[false])
	}
}

// FuzzConfig changes both the text and one whole value in it, which reaches past the syntax far more often.
func FuzzConfig(f *testing.F) {
	all := targets()
	for i, c := range all {
		f.Add(uint(i), c.text, uint(i), testmodel.OddValues[i%len(testmodel.OddValues)])
	}
	f.Fuzz(func(t *testing.T, which uint, text []byte, place uint, value string) {
		c := all[which%uint(len(all))]
		for _, c.text = range [][]byte{text, testmodel.Spoil(c.text, place, value)} {
			c.check(t)
		}
	})
}
