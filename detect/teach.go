package detect

import (
	"context"
	"slices"

	"github.com/vitshield/vitshield/internal/fit"
	"github.com/vitshield/vitshield/nn"
)

// leastAgreement is the share of clean images on which a witness must give the model's label to be worth asking.
const leastAgreement = 0.5

// smallWitnessSide is the size of the witness's view beside a small model.
const smallWitnessSide = 160

// isSmall reports a transformer, such as ViT-Tiny, that costs less than the usual witness does at its own size.
func isSmall(m nn.Model) bool {
	width := m.Info().Tokens.Width
	return width > 0 && width <= 256
}

// chooseWitness settles, before any pass, what can be known of a new witness: whether it can serve, and at what size.
func (s *Study) chooseWitness() {
	if s.models.Witness == nil || s.witnessLacksClasses() && !s.canTeach(fit.MaxImages) {
		s.dropWitness()
	}
	w := s.learned.Witness
	if w == nil || w.ID != "" || w.Side != 0 || !isSmall(s.models.Classifier) {
		return
	}
	if _, ok := s.models.Witness.(resizable); ok && s.models.Witness.Info().Preprocess.Width > smallWitnessSide {
		settings := *w
		settings.Side = smallWitnessSide
		s.learned.Witness = &settings
	}
}

func (s *Study) dropWitness() {
	p := Preset{s.name, s.learned}.alone()
	s.name = p.Name
	s.learned, _ = p.learned()
}

// witnessLacksClasses reports whether there is a witness that has yet to learn the model's classes.
func (s *Study) witnessLacksClasses() bool {
	w := s.learned.Witness
	return w != nil && w.Head == nil && !s.models.sharesClasses()
}

// canTeach reports whether the witness must learn the model's classes, and can from so many images.
func (s *Study) canTeach(images int) bool {
	return s.witnessLacksClasses() && images >= fit.ImagesPerClass*len(s.models.Classifier.Info().Classes)
}

// prepareWitness teaches a new witness the model's classes if it lacks them, and drops one that is of no use.
func (s *Study) prepareWitness(ctx context.Context) (err error) {
	if s.learned.Witness == nil || s.learned.Witness.ID != "" {
		return nil
	}
	settings := *s.learned.Witness
	settings.ID = s.models.Witness.Info().ID
	s.taught = s.canTeach(len(s.measured.Fitted))
	if s.taught {
		if settings.Head, err = teach(s.layout, s.measured.Examples); err != nil {
			return err
		}
	}
	s.learned.Witness = &settings
	w, err := settings.taught(s.models)
	if err != nil || s.agreement(nn.NewTape(ctx), w) < leastAgreement {
		s.dropWitness()
	}
	return ctx.Err()
}

// teach returns a head that has learned from the harmless examples.
func teach(l layout, examples []fit.Example) ([][]float32, error) {
	var features, logits [][]float32
	for _, e := range examples {
		if r := l.read(e.Values); !e.Attack && !e.Borrowed {
			features = append(features, r.testimony.Data)
			logits = append(logits, r.own.Data)
		}
	}
	return fit.Teach(features, logits)
}

// standIns returns witnesses to ask about the fit's examples: the one at Source modulo their number never learned from
// that source. A head agrees too well on the images that taught it, and a fit would then suspect every new one.
func (s *Study) standIns() ([]*witness, error) {
	const folds = 4
	settings := *s.learned.Witness
	if !s.taught {
		w, err := settings.taught(s.models)
		return []*witness{w}, err
	}
	standIns := make([]*witness, folds)
	for fold := range standIns {
		others := slices.DeleteFunc(slices.Clone(s.measured.Examples), func(e fit.Example) bool { return e.Source%folds == fold })
		var err error
		if settings.Head, err = teach(s.layout, others); err != nil {
			return nil, err
		}
		if standIns[fold], err = settings.taught(s.models); err != nil {
			return nil, err
		}
	}
	return standIns, nil
}

// agreement is measured on the held images, which the witness didn't learn from. With none, it is taken on trust.
func (s *Study) agreement(t *nn.Tape, w *witness) float64 {
	agreed := 0
	for _, row := range s.measured.Held {
		mark, r := t.Mark(), s.layout.read(row.Values)
		if nn.Argmax(w.logits(t, r.testimony).Data) == nn.Argmax(r.own.Data) {
			agreed++
		}
		t.Rewind(mark)
	}
	return float64(agreed+1) / float64(len(s.measured.Held)+1)
}
