package baseline

import (
	"context"
	"errors"
	"slices"

	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/internal/stats"
)

// A LayerChoice is the AUC of ViTGuard's two detectors at each layer, and the layer that the paper would take.
type LayerChoice struct {
	// Layer is where detector I does best; of equals, the deepest.
	Layer int `json:"layer"`
	// Attention and CLS are the AUCs of detectors I and II. The second is 0.5 at a layer without a class token.
	Attention []float64 `json:"attention"`
	CLS       []float64 `json:"cls"`
}

// LayerScores holds one image's scores from ViTGuard's two detectors at each layer.
type LayerScores struct {
	Attention []float32 `json:"attention"`
	CLS       []float32 `json:"cls"` // zero at a layer without a class token
}

// ScoreLayers scores every layer from one pass over the image and one over its second views. It needs Config.Attention.
func ScoreLayers(e *detect.Evidence, view detect.Restorer) (LayerScores, error) {
	info := e.Model.Info()
	s := LayerScores{make([]float32, info.Layers), make([]float32, info.Layers)}
	e.View(view, 0)
	for layer := 0; layer < info.Layers && e.Tape.Err() == nil; layer++ {
		s.Attention[layer] = detect.AttentionDistance{View: view, Layer: layer}.Score(e).Data[0]
		if info.HasClassToken(layer) {
			s.CLS[layer] = detect.CLSDistance{View: view, Layer: layer}.Score(e).Data[0]
		}
	}
	if !finite(s.Attention) || !finite(s.CLS) {
		e.Tape.Fail(errors.New("a layer's score is not finite"))
	}
	return s, e.Tape.Err()
}

// ChooseLayer picks ViTGuard's layer as its paper does, for a Config's model and the first of its Views. The attacked images are FGSM's
// successes, and neither set may calibrate or test the guard. The seed fixes the second views.
func ChooseLayer(ctx context.Context, c detect.Config, clean, attacked Images, seed uint64) (LayerChoice, error) {
	if c.Model == nil || len(c.Views) == 0 {
		return LayerChoice{}, errors.New("choosing a layer needs a model, and a second view in Views")
	}
	c.Attention = true
	var sets [2][]LayerScores
	for i, images := range []Images{clean, attacked} {
		var err error
		sets[i], err = mapImages(ctx, c, images, seed, func(e *detect.Evidence) (LayerScores, error) { return ScoreLayers(e, c.Views[0]) })
		if err != nil {
			return LayerChoice{}, err
		}
	}
	return RankLayers(sets[0], sets[1])
}

// RankLayers is ChooseLayer for images that have been scored already.
func RankLayers(clean, attacked []LayerScores) (choice LayerChoice, err error) {
	if len(clean) == 0 || len(attacked) == 0 {
		return choice, errors.New("choosing a layer needs both clean and attacked images")
	}
	all, layers := slices.Concat(clean, attacked), len(clean[0].Attention)
	if layers == 0 || slices.ContainsFunc(all, func(s LayerScores) bool { return len(s.Attention) != layers || len(s.CLS) != layers }) {
		return choice, errors.New("the images weren't all scored at the same layers")
	}
	attention, cls, n := make([]float32, len(all)), make([]float32, len(all)), len(clean)
	for layer := range layers {
		for i, s := range all {
			attention[i], cls[i] = s.Attention[layer], s.CLS[layer]
		}
		choice.Attention = append(choice.Attention, stats.AUC(attention[:n], attention[n:]))
		choice.CLS = append(choice.CLS, stats.AUC(cls[:n], cls[n:]))
		if choice.Attention[layer] >= slices.Max(choice.Attention)-1e-12 {
			choice.Layer = layer
		}
	}
	return choice, nil
}
