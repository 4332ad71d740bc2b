package detect

import (
	"image"
	"image/color"

	"github.com/vitshield/vitshield/internal/hidden"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/pixels"
)

// These are shares of an image.
const (
	// Hidden detail in someDetail of it is another picture if the model also gives it another label, and in muchDetail it is
	// one whatever the model says.
	someDetail = 0.15
	muchDetail = 0.3
	// cutOutSize is the least that is opaque in a cut-out.
	cutOutSize = 0.1
)

// A rendering is another way to show a transparent image than on white.
type rendering struct {
	image image.Image
	// suspect means that it has detail that the image on white lacks, and certain that this alone makes it another picture.
	suspect, certain bool
}

// renderingsOf returns the image on a dark page, and in the stored colours that a program sees if it drops the alpha channel.
func renderingsOf(img image.Image, found hidden.Findings) []rendering {
	dark := rendering{pixels.OnBackground(img, color.Black), found.OnDark >= someDetail, found.OnDark >= muchDetail}
	stored := rendering{pixels.StoredColours(img), found.Stored >= someDetail, found.Stored >= muchDetail}
	// Editors keep the background of a cut-out under its transparent pixels, so there it takes more to suspect anything.
	if found.Solid >= cutOutSize {
		stored.suspect = stored.certain && !found.Continuous
		stored.certain = false
	}
	return []rendering{dark, stored}
}

// inRenderings holds a transparent image's other renderings to the policy, and compares them with what it shows.
func (s *search) inRenderings(img image.Image, shown []float32) (finding, error) {
	measured, err := hidden.Measure(s.tape.Context(), img)
	if err != nil {
		return finding{}, err
	}
	var worst finding
	for _, r := range renderingsOf(img, measured) {
		if !r.suspect && len(s.labels) == 0 {
			continue
		}
		logits, err := s.classify(r.image, s.info.Preprocess)
		if err != nil {
			return finding{}, err
		}
		found, err := s.inPicture(r.image, logits)
		switch {
		case err != nil:
			return finding{}, err
		case found.picture != nil:
			return finding{ReasonRendering, found.picture, found.logits}, nil
		case found.reason.Blocks():
			return finding{ReasonRendering, r.image, logits}, nil
		case r.certain, r.suspect && nn.Argmax(logits) != nn.Argmax(shown):
			worst = finding{ReasonHidden, r.image, logits}
		}
	}
	return worst, nil
}
