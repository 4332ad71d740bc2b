package attack

import (
	"errors"
	"fmt"
	"image"
	"image/color"
	"strings"

	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/pixels"
)

// At says which pixels an attack changes.
type At int

const (
	// AtFile changes the image's own pixels, through the model's resize and crop.
	AtFile At = iota
	// AtInput changes what the model sees, as papers do. The result is the resized but uncropped image, of which the model sees
	// exactly the attacked pixels.
	AtInput
)

func (at At) String() string {
	if at == AtInput {
		return "input"
	}
	return "file"
}

// ParseAt reads "file" or "input", in any case.
func ParseAt(text string) (At, error) {
	for _, at := range []At{AtFile, AtInput} {
		if strings.EqualFold(text, at.String()) {
			return at, nil
		}
	}
	return 0, fmt.Errorf("unknown place %q for an attack: use file or input", text)
}

// MaxFilePixels is the largest image that [AtFile] takes. An attack holds three to fourteen float32 copies of it.
const MaxFilePixels = 32_000_000

// MarshalText returns what String does.
func (at At) MarshalText() ([]byte, error) { return []byte(at.String()), nil }

// UnmarshalText reads what [ParseAt] does.
func (at *At) UnmarshalText(text []byte) (err error) {
	*at, err = ParseAt(string(text))
	return err
}

// Heavy reports whether to attack an image of this many pixels alone, on a tape of its own, so that memory doesn't grow
// with the number of cores.
func (at At) Heavy(area int) bool { return at == AtFile && area > 2_000_000 }

// A Result is an attacked image, and what the model makes of exactly those pixels.
type Result struct {
	// Image is opaque and of eight bits, so a PNG file holds it exactly.
	Image *image.RGBA
	// JPEG is the file that Image was read from, if the attack ends by saving one. See [Saving].
	JPEG []byte
	// Label is the true label, CleanLabel the model's answer before the attack, and AdversarialLabel its answer for Image.
	Label, CleanLabel, AdversarialLabel int
	// Success means that the answer for Image is wrong or, for a targeted attack, is the target. AlreadyWrong means that the
	// answer was wrong, or the target, before the attack. See [Result.Fooled].
	Success, AlreadyWrong bool
	// LInf and L2 measure the change from the image (under AtInput, the resized image), in [0,1] pixel units, before any [Saving].
	LInf, L2 float64
	// Steps counts the iterations or queries that the attack used. It is zero for an attack from another package.
	Steps int
	// Imitated is the image that [IGO] imitated, and Cosine compares its features with Image's. Other attacks leave both nil.
	Imitated image.Image
	Cosine   *float64
}

// Fooled reports a success that the attack earned: the model was right before it.
func (r Result) Fooled() bool { return r.Success && !r.AlreadyWrong }

// Run attacks one image, rounds the result to eight bits within the attack's [Goal], applies its [Saving], and judges it through the model's real
// preprocessing. A label of −1 stands for the model's own answer. Run leaves nothing on the tape.
func Run(t *nn.Tape, a Attack, m nn.Model, img image.Image, label int, at At) (Result, error) {
	return run(t, a, m, img, label, at, true)
}

// Make is [Run] for a caller who will classify the result anyway. It saves the pass after the attack and, unless the
// label is −1, the pass before it. Of the result, only the image, its file and its norms mean anything.
func Make(t *nn.Tape, a Attack, m nn.Model, img image.Image, label int, at At) (Result, error) {
	return run(t, a, m, img, label, at, false)
}

func run(t *nn.Tape, a Attack, m nn.Model, img image.Image, label int, at At, judged bool) (Result, error) {
	defer t.Rewind(t.Mark())
	info, goal, saving := m.Info(), GoalOf(a), SavingOf(a)
	if err := errors.Join(checkRun(info, goal, img, label, at), saving.Validate()); err != nil {
		return Result{}, err
	}
	s := &scene{m, info, at, new(record)}
	clean, err := s.open(t, img)
	if err != nil {
		return Result{}, err
	}
	adv := t.Empty(clean.Shape()...)
	var r Result
	if judged || label < 0 {
		r, err = s.attack(t, a, adv, clean, label)
	} else {
		err = a.Perturb(t, adv, s, clean, []int{label})
	}
	if err == nil {
		err = roundWithin(adv.Data, clean.Data, goal)
	}
	if err != nil {
		return Result{}, err
	}
	r.LInf, r.L2 = norms(adv.Data, clean.Data)
	roundInto(s.file, adv.Data)
	r.Image = s.framed(s.file)
	if saving != (Saving{}) {
		r.Image, r.JPEG, err = saving.apply(r.Image, t.Rand())
	}
	if err == nil && judged {
		err = s.judge(t, &r, goal)
	}
	if err != nil {
		return Result{}, err
	}
	return r, nil
}

// open returns the clean canvas of an image, on 8-bit levels.
func (s *scene) open(t *nn.Tape, img image.Image) (clean nn.Tensor, err error) {
	if s.at == AtInput {
		resized, err := s.info.Preprocess.Resize(img)
		if err != nil {
			return clean, err
		}
		s.frame = resized.Round()
		_, s.crop, _ = s.info.Preprocess.Layout(s.frame.Rect.Dx(), s.frame.Rect.Dy()) // Input reports a bad size
		clean = t.Input(s.frame, s.info.Preprocess)
	} else {
		if s.info.Preprocess.OnWhite && pixels.HasTransparency(img) {
			img = pixels.OnBackground(img, color.White) // the result is opaque, so it must start from what the model sees
		}
		size := img.Bounds().Size()
		clean = nn.FromSlice(pixels.FromImage(img).Pix, 1, size.Y, size.X, 3)
		if _, unrounded := img.(*pixels.Image); unrounded {
			_ = roundWithin(clean.Data, clean.Data, Goal{}) // checkRun has refused NaN
		}
	}
	s.file = image.NewRGBA(image.Rect(0, 0, clean.Dim(2), clean.Dim(1)))
	return clean, t.Err()
}

func checkRun(info nn.Info, g Goal, img image.Image, label int, at At) error {
	if err := pixels.Validate(img); err != nil {
		return err
	}
	switch size := img.Bounds().Size(); {
	case at != AtFile && at != AtInput:
		return fmt.Errorf("unknown place %d for an attack", int(at))
	case at == AtFile && size.X*size.Y > MaxFilePixels:
		return fmt.Errorf("a %dx%d image is over the limit of %d pixels for an attack on the file: shrink it, or attack the model's input",
			size.X, size.Y, MaxFilePixels)
	case label == -1:
		label = 0
	}
	if err := g.Storable(); err != nil {
		return err
	}
	return checkClass(info, "label", label)
}

// Storable returns an error if the budget is too small for an 8-bit image to hold any change within it.
func (g Goal) Storable() error {
	if g.Eps > 0 && g.Eps < 1 && wholeLevels(g.Eps) == 0 {
		return fmt.Errorf("a budget of %g is under one 8-bit level (1/255), so saving the image would erase the attack", g.Eps)
	}
	return nil
}

// attack finds the model's answer for the clean canvas, and runs the attack.
func (s *scene) attack(t *nn.Tape, a Attack, adv, clean nn.Tensor, label int) (r Result, err error) {
	labels, known := []int{max(label, 0)}, false
	read := func(logits nn.Tensor) {
		var p nn.Prediction
		if p, err = s.predict(t, logits); err != nil {
			t.Fail(err)
		} else if label < 0 {
			labels[0] = p.Label
		}
		r.Label, r.CleanLabel, known = labels[0], p.Label, true
	}
	if p, ok := a.(PGD); ok && s.at == AtInput && p.startsWithPlainPass() {
		// Its first pass is over the clean image, which saves one.
		p.Loss = func(t *nn.Tape, m nn.Model, x nn.Tensor, y []int) nn.Tensor {
			logits := m.Forward(t, x, nn.Probe{})
			if !known {
				read(logits)
			}
			return crossEntropy(t, logits, y)
		}
		a = p
	} else {
		mark := t.Mark()
		read(s.exactLogits(t, clean, nil))
		t.Rewind(mark)
	}
	if err == nil {
		err = a.Perturb(t, adv, s, clean, labels)
	}
	return r, err
}

func (s *scene) predict(t *nn.Tape, logits nn.Tensor) (nn.Prediction, error) {
	if err := t.Err(); err != nil {
		return nn.Prediction{Label: -1}, err
	}
	return s.info.Predict(logits.Data)
}

// judge fills in what the model makes of the result's image.
func (s *scene) judge(t *nn.Tape, r *Result, g Goal) error {
	input := t.Input(r.Image, s.info.Preprocess)
	p, err := s.predict(t, s.model.Forward(t, input, nn.Probe{}))
	if err != nil {
		return err
	}
	r.AdversarialLabel, r.Steps = p.Label, s.steps
	r.Success, r.AlreadyWrong = p.Label != r.Label, r.CleanLabel != r.Label
	if g.Targeted {
		r.Success, r.AlreadyWrong = p.Label == g.Target, r.AlreadyWrong || r.CleanLabel == g.Target
	}
	r.Imitated = s.imitated
	if s.imitated != nil && s.info.Sites&nn.Pooled != 0 {
		own, _ := features(t, s.model, input)
		other, _ := features(t, s.model, t.Input(s.imitated, s.info.Preprocess))
		r.Cosine = new(float64(t.Cosine(own, other).Data[0]))
	}
	return t.Err()
}
