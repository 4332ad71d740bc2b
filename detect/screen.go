package detect

import (
	"cmp"
	"image"
	"image/color"
	"slices"

	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/pixels"
)

// A Screen is the part of a guard that needs no calibration and draws nothing at random. It finds pictures that transparency hides
// and, under a policy, blocked classes anywhere in an image. It is safe for concurrent use.
type Screen struct {
	model  nn.Model
	info   nn.Info
	policy Policy
	labels []int
	at     float64
}

// NewScreen returns the screen of a policy, which may be zero.
func NewScreen(model nn.Model, p Policy) (*Screen, error) {
	info := model.Info()
	labels, err := p.labels(info)
	if err != nil {
		return nil, err
	}
	p.Block = slices.Clone(p.Block)
	return &Screen{model: model, info: info, policy: p, labels: labels, at: cmp.Or(p.At, DefaultBlockAt)}, nil
}

// Labels returns the blocked classes, in order.
func (s *Screen) Labels() []int { return slices.Clone(s.labels) }

// At returns the probability from which an image is blocked.
func (s *Screen) At() float64 { return s.at }

// Probability sums one image's probabilities over the blocked classes. Logits that aren't finite give 1.
func (s *Screen) Probability(logits []float32) float64 {
	probabilities, err := s.info.Probabilities(logits)
	if err != nil {
		return 1
	}
	sum := 0.0
	for _, label := range s.labels {
		sum += probabilities[label]
	}
	return min(sum, 1)
}

// Blocks reports whether the policy blocks an image with these logits, which is all that the model alone would do.
func (s *Screen) Blocks(logits []float32) bool {
	return len(s.labels) > 0 && s.Probability(logits) >= s.at
}

// Look returns the worst reason to refuse any frame of an image, or none. It leaves nothing on the tape.
func (s *Screen) Look(t *nn.Tape, img image.Image) (Reason, error) {
	var worst Reason
	look := search{Screen: s, tape: t}
	for frame, err := range pixels.Frames(t.Context(), img) {
		if err != nil {
			return "", err
		}
		still := stillOf(frame.Image)
		logits, err := look.classify(still.shown, s.info.Preprocess)
		if err != nil {
			return "", err
		}
		found, err := look.inFrame(still, logits)
		if err != nil || found.reason.Blocks() {
			return found.reason, err
		}
		worst = cmp.Or(worst, found.reason)
	}
	return worst, nil
}

// AsShown returns a still image as a viewer sees it on a white page. That is what a guard labels and its detectors score.
func AsShown(img image.Image) image.Image { return stillOf(img).shown }

// A still is an image or a frame, which has been searched for transparency.
type still struct {
	shown       image.Image
	transparent image.Image // the original, or nil if that is opaque
}

func stillOf(img image.Image) still {
	if !pixels.HasTransparency(img) {
		return still{shown: img}
	}
	return still{pixels.OnBackground(img, color.White), img}
}

// A search is a screen at work on one image.
type search struct {
	*Screen
	tape  *nn.Tape
	parts int // looked at so far
}

// A finding is a reason to refuse an image, with the part or rendering that gave it, if one did, and that one's logits.
type finding struct {
	reason  Reason
	picture image.Image
	logits  []float32
}

// inFrame screens a still image, given its logits as shown.
func (s *search) inFrame(frame still, shown []float32) (finding, error) {
	found, err := s.inPicture(frame.shown, shown)
	if err != nil || found.reason.Blocks() || frame.transparent == nil {
		return found, err
	}
	return s.inRenderings(frame.transparent, shown)
}

// inPicture holds an opaque image, whose logits are known, to the policy.
func (s *search) inPicture(img image.Image, logits []float32) (finding, error) {
	switch {
	case len(s.labels) == 0:
		return finding{}, nil
	case s.Blocks(logits):
		return finding{reason: ReasonClass}, nil
	}
	return s.inParts(img)
}

// classify returns the logits of one pass of the model, and leaves nothing on the tape.
func (s *search) classify(img image.Image, p pixels.Preprocess) ([]float32, error) {
	t := s.tape
	defer t.Rewind(t.Mark())
	logits := s.model.Forward(t, t.Input(img, p), nn.Probe{})
	if err := t.Err(); err != nil {
		return nil, err
	}
	_, err := s.info.Predict(logits.Data) // it refuses logits that aren't finite
	return slices.Clone(logits.Data), err
}
