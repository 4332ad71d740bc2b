package main

import (
	"fmt"

	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/pixels"
)

// blur scores how far the model's features move when the image loses its fine detail. It is a detect.Detector, and the
// detect.Restorer that makes its second view. It uses only tape ops, so an adaptive attack can differentiate it.
type blur struct{ factor int }

func (blur) Name() string { return "blur" }

// String binds a calibration to the settings, so that one made with another factor is refused.
func (b blur) String() string { return fmt.Sprintf("factor %d", b.factor) }

// Restore shrinks the image and enlarges it again.
func (b blur) Restore(t *nn.Tape, x nn.Tensor) nn.Tensor {
	height, width := x.Dim(1), x.Dim(2)
	small := t.Preprocess(x, pixels.Preprocess{Width: width / b.factor, Height: height / b.factor})
	return t.Preprocess(small, pixels.Preprocess{Width: width, Height: height})
}

// Score compares two whole passes. The one over the image itself, which nil asks for, is shared with the other detectors.
func (b blur) Score(e *detect.Evidence) nn.Tensor {
	return e.Tape.Distance(e.View(b, 0).Features(), e.View(nil, 0).Features())
}
