package vitshield

import (
	"context"
	"errors"
	"image"
	"iter"

	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/internal/batch"
	"github.com/vitshield/vitshield/nn"
)

// AgreeWithF32 counts the images on which a bundle's classifier gives the label that it gives at f32. The options are
// those that the bundle was loaded with. Progress may be nil.
func AgreeWithF32(ctx context.Context, o Options, b *detect.Bundle, images iter.Seq2[image.Image, error],
	progress func(),
) (agree, total int, err error) {
	if o.Bundle != "" {
		return 0, 0, errors.New("a bundle has no f32 weights to compare with: leave out the images, or pack from --model")
	}
	packed, err := b.Models.Shielded()
	if err != nil {
		return 0, 0, err
	}
	o.Precision = nn.F32
	exact, err := OpenModel(ctx, o)
	if err != nil {
		return 0, 0, err
	}
	same, err := batch.Collect(ctx, images, batch.Options{Progress: progress}, func(t *nn.Tape, img image.Image) (bool, error) {
		want, wantErr := nn.Classify(t, exact, img)
		got, gotErr := nn.Classify(t, packed, img)
		return got.Label == want.Label, errors.Join(wantErr, gotErr)
	})
	for _, s := range same {
		if s {
			agree++
		}
	}
	return agree, len(same), err
}
