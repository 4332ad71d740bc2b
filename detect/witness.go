package detect

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"github.com/vitshield/vitshield/attack"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/pixels"
)

// Witness is the settings for a second, smaller model that is asked about every image: see Models.Witness. An attack
// on the guarded model seldom fools a model of another architecture in the same way.
type Witness struct {
	// Warp makes the view that the witness is shown.
	Warp Warp `json:"warp"`
	// Side, if set, shows a ResNet that view at so many pixels a side, and not at its own size. Calibrating sets it where the
	// guarded model is small.
	Side int `json:"side,omitempty"`
	// ID names the witness's weights, once it has been calibrated.
	ID string `json:"id,omitempty"`
	// Head is set for a witness that lacks the guarded model's classes, and was taught them. For each class it holds a
	// weight for each of the witness's features, and then a bias.
	Head [][]float32 `json:"head,omitempty"`
}

// ErrNoWitness means that a guard needs a witness, and Models.Witness is nil.
var ErrNoWitness = errors.New("the guard needs its witness, and none was given")

// sharesClasses reports whether the witness can answer without being taught.
func (m Models) sharesClasses() bool { return attack.CheckSurrogate(m.Classifier, m.Witness) == nil }

// A witness is a model with the settings that it is asked under.
type witness struct {
	model nn.Model
	view  Restorer
	side  int // zero for the model's own
	// pooled means that the model's features are read, and not its logits. head, if set, maps them to logits.
	pooled bool
	head   []float32
	// classes counts the guarded model's.
	classes int
}

// untaught returns the witness without any head.
func (w Witness) untaught(m Models) (*witness, error) {
	if m.Witness == nil {
		return nil, ErrNoWitness
	}
	if w.ID != "" && w.ID != m.Witness.Info().ID {
		return nil, fmt.Errorf("%w: it was made with another witness; name that one, or none, with --witness", ErrMismatch)
	}
	asked := &witness{model: m.Witness, view: w.Warp, classes: len(m.Classifier.Info().Classes)}
	if err := asked.resize(w.Side); err != nil {
		return nil, err
	}
	asked.pooled = w.Head != nil || !m.sharesClasses()
	if asked.pooled && m.Witness.Info().Sites&nn.Pooled == 0 {
		return nil, errors.New("the witness has other classes than the model, and no features to learn them from")
	}
	return asked, w.Warp.validate()
}

// A resizable model can take images of another size than it was trained on.
type resizable interface{ WithSide(side int) nn.Model }

// resize makes the witness take so many pixels a side, unless that is zero.
func (w *witness) resize(side int) error {
	const least = 32 // a ResNet halves an image five times
	if side == 0 {
		return nil
	}
	model, ok := w.model.(resizable)
	own := w.model.Info().Preprocess.Width
	if !ok || side < least || side > own {
		return fmt.Errorf("the witness can't take %d pixels a side: it must be a ResNet, and the side from %d to its own %d", side, least, own)
	}
	w.model, w.side = model.WithSide(side), side
	return nil
}

// taught returns a witness that answers with the guarded model's classes.
func (w Witness) taught(m Models) (*witness, error) {
	asked, err := w.untaught(m)
	if err != nil || !asked.pooled {
		return asked, err
	}
	uneven := slices.ContainsFunc(w.Head, func(row []float32) bool { return len(row) != len(w.Head[0]) })
	if len(w.Head) != asked.classes || uneven {
		return nil, fmt.Errorf("%w: the witness has other classes than the model, and wasn't taught them", ErrMismatch)
	}
	asked.head = slices.Concat(w.Head...)
	return asked, nil
}

// String binds a calibration to the witness.
func (w *witness) String() string {
	info := w.model.Info()
	text := fmt.Sprintf("witness %s%s on %s", info.ID, quantisation(info.Precision), describeView(w.view))
	if w.side != 0 {
		text += fmt.Sprintf(" at %d pixels", w.side)
	}
	if w.head != nil {
		digest := sha256.Sum256(fmt.Append(nil, w.head))
		text += fmt.Sprintf(", head %x", digest[:8])
	}
	return text
}

// read returns what the witness makes of its view of the image, before any head: [1, n]. The detectors share one pass.
func (w *witness) read(e *Evidence) nn.Tensor {
	t, v := e.Tape, e.find(w.view)
	if v.witness == w {
		return v.testimony
	}
	mark, x := t.Mark(), v.Image
	if p := w.model.Info().Preprocess; p.Width != x.Dim(2) || p.Height != x.Dim(1) {
		x = t.Preprocess(x, pixels.Preprocess{Width: p.Width, Height: p.Height, Filter: p.Filter})
	}
	v.witness = w
	if w.pooled {
		v.testimony = t.Zeros(1, 1) // stands if the pass fails
		w.model.Forward(t, x, nn.Probe{Hook: (*testimonyHook)(v)})
	} else {
		v.testimony = w.model.Forward(t, x, nn.Probe{})
	}
	return t.Release(mark, v.testimony)
}

// logits turns what was read into the guarded model's classes.
func (w *witness) logits(t *nn.Tape, testimony nn.Tensor) nn.Tensor {
	if w.head == nil {
		return testimony
	}
	x := withOne(t, testimony)
	if len(w.head) != w.classes*len(x.Data) {
		t.Fail(fmt.Errorf("%w: the witness's head was taught on other features", ErrMismatch))
		return t.Zeros(1, w.classes)
	}
	return t.Dot(nn.FromSlice(w.head, w.classes, len(x.Data)), x).Reshape(1, w.classes)
}

// withOne flattens x and adds a one, for a bias to multiply.
func withOne(t *nn.Tape, x nn.Tensor) nn.Tensor {
	return t.Concat(0, x.Reshape(len(x.Data)), t.Shift(t.Zeros(1), 1))
}

// testimonyHook keeps a witness's pooled features.
type testimonyHook View

func (*testimonyHook) Needs(s nn.Site) nn.Need {
	if s.Kind == nn.Pooled {
		return nn.PrefixTokens
	}
	return nn.Nothing
}

func (h *testimonyHook) Tap(t *nn.Tape, _ nn.Site, x nn.Tensor) nn.Tensor {
	h.testimony = t.Keep(x)
	return x
}
