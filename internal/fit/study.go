package fit

import (
	"context"
	"errors"
	"image"
	"iter"
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/vitshield/vitshield/internal/damage"
	"github.com/vitshield/vitshield/internal/survey"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/pixels"
)

// A fit takes from MinImages to MaxImages.
const (
	MinImages = 100
	MaxImages = 300
)

// ErrTooFew means that the clean images can't serve both a fit and a threshold.
var ErrTooFew = errors.New("too few images to fit on")

// A Plan says what a study measures, and on which models.
type Plan struct {
	// Plan measures the clean images.
	survey.Plan
	// Features measures an example as Measure does. It returns nil, and saves what it can, if the model's label is unless.
	Features func(t *nn.Tape, x nn.Tensor, unless int) ([]float32, error)
	// Outputs returns the model's logits and any witness's output, from what was measured.
	Outputs func(values []float32) [][]float32
	// Retexture returns a copy of what was measured of one image, with the texture of another. It makes no pass.
	Retexture func(t *nn.Tape, values []float32, x nn.Tensor) []float32
	// Attacks asks for attacked and changed examples, and not only for clean ones.
	Attacks bool
	// Teaches means that a witness may need clean examples. With neither this nor Attacks, no image is kept.
	Teaches bool
	// Surrogates are attacked in the model's place, for examples of transferred attacks.
	Surrogates []nn.Model
	// Small means that the model costs no more than a surrogate, and that its fit should be brief to match.
	Small bool
	// Spare returns how many of n different images the fit may have, or why they are too few.
	Spare func(n int) (int, error)

	draft bool
}

// labelOf returns the model's answer, from what was measured.
func (p Plan) labelOf(e Example) int { return nn.Argmax(p.Outputs(e.Values)[0]) }

// A Study is the costly part of a fit: what was measured of attacked, damaged and clean images.
type Study struct {
	Examples []Example
	// Fitted names the images that the examples were made from, and Held is the others.
	Fitted []string
	Held   []survey.Row
	// Brief means that the examples are few, as for a small model.
	Brief bool
}

// Study splits clean images at random, and makes examples from some of them.
func (p Plan) Study(ctx context.Context, clean iter.Seq2[image.Image, error]) (*Study, error) {
	first := firstSources{input: p.Model.Info().Preprocess}
	var keep func(name string, img image.Image) error
	if p.Attacks || p.Teaches {
		keep = first.add
	}
	rows, err := p.Run(ctx, clean, keep)
	if err != nil {
		return nil, err
	}
	spare, err := p.Spare(len(rows))
	if err != nil {
		return nil, err
	}
	s := &Study{Brief: p.Small}
	var sources []source
	for _, row := range rows {
		at, found := first.find(row.Name)
		if found && len(sources) < spare {
			first.list[at].values = row.Values
			sources = append(sources, first.list[at])
			s.Fitted = append(s.Fitted, row.Name)
		} else {
			s.Held = append(s.Held, row)
		}
	}
	if len(sources) == 0 {
		return s, nil
	}
	s.Examples, err = p.examples(ctx, sources)
	return s, err
}

// A source is a clean image that examples are made from.
type source struct {
	name  string
	image image.Image
	// values, if set, is what has been measured of it already.
	values []float32
}

// firstSources keeps the images whose names come first, and no more than a fit takes.
type firstSources struct {
	input pixels.Preprocess
	mu    sync.Mutex
	list  []source
}

func (f *firstSources) find(name string) (at int, found bool) {
	return slices.BinarySearchFunc(f.list, name, func(s source, name string) int { return strings.Compare(s.name, name) })
}

// wants reports whether an image of this name would be kept, as the list now stands.
func (f *firstSources) wants(name string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	at, found := f.find(name)
	return !found && at < MaxImages
}

// add shrinks a large image, which bounds a fit's time and memory. The model sees much the same of it.
func (f *firstSources) add(name string, img image.Image) error {
	const mostPixels = 5 // for each of the model's
	if !f.wants(name) {
		return nil
	}
	size := img.Bounds().Size()
	factor := math.Sqrt(float64(mostPixels*f.input.Width*f.input.Height) / float64(size.X*size.Y))
	small, err := damage.Scale(min(1, factor), pixels.Bicubic)(img, nil)
	if err != nil {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if at, found := f.find(name); !found {
		f.list = slices.Insert(f.list, at, source{name: name, image: small})
		f.list = slices.Delete(f.list, min(len(f.list), MaxImages), len(f.list))
	}
	return nil
}
