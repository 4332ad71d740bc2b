package checkpoint

import (
	"fmt"
	"math"

	"github.com/vitshield/vitshield/pixels"
)

// Input is how a picture is prepared for a model.
type Input struct {
	Preprocess pixels.Preprocess
	Mean, Std  [3]float32
}

var (
	imageNetMean, imageNetStd = channels{0.485, 0.456, 0.406}, channels{0.229, 0.224, 0.225}
	clipMean, clipStd         = channels{0.48145466, 0.4578275, 0.40821073}, channels{0.26862954, 0.26130258, 0.27577711}
	halves                    = channels{0.5, 0.5, 0.5}
)

// Validate reports sizes or statistics that no model could use.
func (in Input) Validate() error {
	for c := range 3 {
		if !(math.Abs(float64(in.Mean[c])) <= 1 && in.Std[c] >= 1e-3 && in.Std[c] <= 10) {
			return fmt.Errorf("mean %v and std %v don't suit pixels in [0,1]", in.Mean, in.Std)
		}
	}
	return in.Preprocess.Validate()
}

// Plain returns p without settings that have no effect, so that equal geometry compares equal.
func Plain(p pixels.Preprocess) pixels.Preprocess {
	if p.ResizeWidth == p.Width && p.ResizeHeight == p.Height {
		p.ResizeWidth, p.ResizeHeight = 0, 0
	}
	p.RoundCrop = p.RoundCrop && (p.ShortSide != 0 || p.ResizeWidth != 0)
	return p
}
