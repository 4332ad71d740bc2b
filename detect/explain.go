package detect

import (
	"context"
	"image"
	"slices"

	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/pixels"
)

// An Explanation is a verdict with the views behind it.
type Explanation struct {
	Verdict Verdict
	// Views holds the image as the model saw it, and then each second view that was scored.
	Views []ExplainedView
	// Grid is the number of patches across and down.
	Grid image.Point
	// Found is the part or rendering for which the image was refused, or nil. It has no attention.
	Found *ExplainedView
}

// An ExplainedView is one image that the model saw during a check.
type ExplainedView struct {
	Image *pixels.Image
	nn.Prediction
	// Attention is the class token's rollout over the patches, row by row; nil if the model has no attention maps.
	Attention []float32
}

// Explain is CheckSeeded that also returns what the model saw, and where it looked.
func (g *Guard) Explain(ctx context.Context, img image.Image, seed *nn.Seed) (Explanation, error) {
	c, info := g.config, g.config.Model.Info()
	c.Attention = info.Sites&nn.Probs != 0
	x := Explanation{Grid: info.Tokens.Grid}
	verdict, err := g.check(ctx, img, seed, c, func(e *Evidence, found finding) (err error) {
		x.Views, err = explainViews(e)
		if err == nil {
			x.Views, err = g.explainMasks(e, x.Views)
		}
		if err != nil {
			return err
		}
		x.Found, err = g.screen.explain(found)
		return err
	})
	x.Verdict = verdict
	return x, err
}

func explainViews(e *Evidence) ([]ExplainedView, error) {
	info := e.Model.Info()
	var views []ExplainedView
	for _, v := range e.views {
		v = e.View(v.restorer, 0)
		var attention nn.Tensor
		if e.attention {
			attention = v.Attention(info.Layers - 1)
		}
		if err := e.Tape.Err(); err != nil {
			return nil, err
		}
		for i := range v.Image.Dim(0) {
			prediction, err := info.Predict(v.Logits.Item(i))
			if err != nil {
				return nil, err
			}
			views = append(views, ExplainedView{Image: nn.ImageOf(v.Image, i), Prediction: prediction})
			if e.attention {
				views[len(views)-1].Attention = slices.Clone(attention.Item(i))
			}
		}
	}
	return views, nil
}

func (s *Screen) explain(found finding) (*ExplainedView, error) {
	if found.picture == nil {
		return nil, nil
	}
	prediction, err := s.info.Predict(found.logits)
	if err != nil {
		return nil, err
	}
	picture, err := s.squash().Apply(found.picture)
	return &ExplainedView{Image: picture, Prediction: prediction}, err
}
