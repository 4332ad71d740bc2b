package detect

import (
	"context"
	"fmt"
	"image"
	"math"

	"github.com/vitshield/vitshield/internal/segment"
	"github.com/vitshield/vitshield/pixels"
)

// MaxParts bounds the passes that a policy adds to one check, over all frames and renderings. An image that needs more is an
// error that wraps pixels.ErrTooLarge. An opaque still image never needs more than 104, and a photograph usually needs four.
const MaxParts = 4000

// guessOdds is how much higher the odds of a blocked class must be in a part that nothing marks out. A piece of an honest photograph
// is mistaken more often than the whole, and each photograph has several.
const guessOdds = 20

// A Part is a piece of an image that a policy looks at.
type Part struct {
	// Image is squashed to the model's size, since a crop would drop some of it again.
	Image image.Image
	// Rect is where it lies, in the image's own pixels, once the image is turned clockwise by Degrees about its top left corner.
	Rect    image.Rectangle
	Degrees float64
	// At is the probability from which it blocks the image.
	At float64
}

// Parts returns the parts of an opaque still image. Together they cover it.
func (s *Screen) Parts(ctx context.Context, img image.Image) ([]Part, error) {
	sheet, err := s.workingCopy(ctx, img)
	if err != nil {
		return nil, err
	}
	enlarge := func(p image.Point) image.Point {
		return image.Pt(p.X*img.Bounds().Dx()/sheet.Rect.Dx(), p.Y*img.Bounds().Dy()/sheet.Rect.Dy())
	}
	var parts []Part
	for _, part := range segment.Parts(sheet) {
		rect := image.Rectangle{enlarge(part.Rect.Min), enlarge(part.Rect.Max)}
		parts = append(parts, Part{Image: part.Of(sheet), Rect: rect, Degrees: part.Degrees, At: s.threshold(part)})
	}
	return parts, nil
}

// inParts classifies each part of an opaque image, until one is blocked.
func (s *search) inParts(img image.Image) (finding, error) {
	parts, err := s.Parts(s.tape.Context(), img)
	if err != nil {
		return finding{}, err
	}
	s.parts += len(parts)
	if s.parts > MaxParts {
		return finding{}, fmt.Errorf("%w: its frames have over %d parts to look at", pixels.ErrTooLarge, MaxParts)
	}
	for _, part := range parts {
		logits, err := s.classify(part.Image, s.squash())
		switch {
		case err != nil:
			return finding{}, err
		case s.Probability(logits) < part.At:
			continue
		case part.Degrees != 0:
			return finding{ReasonTurned, part.Image, logits}, nil
		}
		return finding{ReasonPart, part.Image, logits}, nil
	}
	return finding{}, nil
}

// squash is the model's preprocessing without its crop.
func (s *Screen) squash() pixels.Preprocess {
	own := s.info.Preprocess
	return pixels.Preprocess{Width: own.Width, Height: own.Height, Filter: own.Filter}
}

func (s *Screen) threshold(part segment.Part) float64 {
	if !part.Guess {
		return s.at
	}
	return guessOdds * s.at / (guessOdds*s.at + 1 - s.at)
}

// workingCopy shrinks an image until a cell of a 3×3 collage, or the height of a strip, has about the model's size. That bounds
// the time and memory of all that follows.
func (s *Screen) workingCopy(ctx context.Context, img image.Image) (*image.RGBA, error) {
	if err := pixels.Validate(img); err != nil {
		return nil, err
	}
	size := img.Bounds().Size()
	if err := segment.CheckSize(size); err != nil {
		return nil, fmt.Errorf("%w: %w", pixels.ErrTooLarge, err)
	}
	const usualSide = 224 // also the least at which seams show well
	width, height := float64(size.X), float64(size.Y)
	side := float64(max(usualSide, s.info.Preprocess.Width))
	scale := max(3*min(side, 2*usualSide)/math.Sqrt(width*height), usualSide/min(width, height))
	if scale >= 1 {
		return pixels.ToRGBA(img)
	}
	shrink := pixels.Preprocess{Width: int(scale * width), Height: int(math.Ceil(scale * height)), Filter: pixels.Hamming}
	small, err := shrink.ApplyContext(ctx, img)
	if err != nil {
		return nil, err
	}
	return small.Round(), nil
}
