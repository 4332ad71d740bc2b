package detect

import (
	"context"
	"errors"
	"image"

	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/pixels"
)

// A Guarantee says what one square patch can do to an image.
type Guarantee struct {
	// Label is the model's answer for the image as it is.
	Label int `json:"label"`
	// Holds means that the image isn't flagged as an attack, and that it would be under any patch that changed its label,
	// whatever the patch shows and wherever it lies. All other pixels must stay as they are.
	Holds bool `json:"holds"`
	// Size is the side of the largest such patch in the model's input, and FileSize in the image's own pixels, which the
	// resize spreads over their neighbours. FileSize is zero if even one of them spreads too far.
	Size     int `json:"size"`
	FileSize int `json:"file_size"`
}

// ErrNoGuarantee means that a guarantee was asked of a guard that gives none.
var ErrNoGuarantee = errors.New("only the preset patch gives a guarantee")

// Guarantee says whether a clean image is safe from every patch, at the guard's own rate of false alarms. It runs every mask, so
// it costs several checks. An animation is safe if each frame is, with one label.
func (g *Guard) Guarantee(ctx context.Context, img image.Image) (Guarantee, error) {
	none := Guarantee{Label: -1}
	if g.config.PatchSize() == 0 {
		return none, ErrNoGuarantee
	}
	w, err := g.workspaces.acquire(ctx)
	if err != nil {
		return none, err
	}
	defer g.workspaces.release(w)
	w.tape.SetThreads(g.threads)
	all := none
	for frame, err := range pixels.Frames(ctx, img) {
		if err != nil {
			return none, err
		}
		one, err := g.guarantee(w.start(ctx, g.config, AsShown(frame.Image)))
		if err != nil {
			return none, err
		}
		if frame.Index == 0 {
			all = one
		}
		all.Holds = all.Holds && one.Holds && one.Label == all.Label
	}
	return all, nil
}

func (g *Guard) guarantee(e *Evidence) (Guarantee, error) {
	if err := e.Tape.Err(); err != nil {
		return Guarantee{}, err
	}
	score := []float32{0}
	if err := g.config.Score(e, score); err != nil {
		return Guarantee{}, err
	}
	floor, err := g.config.Floor(e)
	if err != nil {
		return Guarantee{}, err
	}
	ranking, size := Ranking{g.reference}, g.config.PatchSize()
	fileSize, err := sizeInFile(e.Model.Info().Preprocess, e.Image.Bounds().Size(), size)
	return Guarantee{
		Label: nn.Argmax(e.View(nil, 0).Logits.Data), Size: size, FileSize: fileSize,
		Holds: !ranking.Flags(score, g.fpr) && ranking.Flags([]float32{floor}, g.fpr),
	}, err
}

// maskDissent returns the config's detector if it is that of a Patch. Beside another, a higher score needn't stay flagged.
func (c Config) maskDissent() (d maskDissent, ok bool) {
	if len(c.Detectors) == 1 {
		d, ok = c.Detectors[0].(maskDissent)
	}
	return d, ok
}

// PatchSize returns the side of the largest patch that the config gives a guarantee against, or zero if it gives none.
func (c Config) PatchSize() int {
	d, ok := c.maskDissent()
	if !ok {
		return 0
	}
	return d.masks.side
}

// Floor returns a score that an image can't fall under, with any patch that changes its label. If a [Ranking] flags that
// score, it flags every such image.
func (c Config) Floor(e *Evidence) (float32, error) {
	d, ok := c.maskDissent()
	if !ok {
		return 0, ErrNoGuarantee
	}
	floor := d.floor(e)
	return floor, e.Tape.Err()
}

// sizeInFile returns the side of the largest square of a file that reaches no more than size pixels a side of the input.
func sizeInFile(p pixels.Preprocess, file image.Point, size int) (int, error) {
	resized, _, err := p.Layout(file.X, file.Y)
	if err != nil {
		return 0, err
	}
	side := max(file.X, file.Y)
	for _, taps := range []pixels.Taps{p.Filter.Taps(file.X, resized.X), p.Filter.Taps(file.Y, resized.Y)} {
		// A run of the file that is too long reaches from the last pixel that one output reads to the first that another does.
		for i, start := range taps.Start[min(size, len(taps.Start)):] {
			last := taps.Start[i] + taps.Count[i] - 1
			side = min(side, start-last)
		}
	}
	return max(side, 0), nil
}
