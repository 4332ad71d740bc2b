package detect

import (
	"context"

	"github.com/vitshield/vitshield/internal/fit"
	"github.com/vitshield/vitshield/nn"
)

// leastAgreement is the share of clean images on which a witness must give the model's label to be worth asking.
const leastAgreement = 0.5

// smallWitnessSide is the size of the witness's view beside a small model.
const smallWitnessSide = 128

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
	if s.canTeach(len(s.measured.Fitted)) {
		if settings.Head, err = s.teach(); err != nil {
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

func (s *Study) teach() ([][]float32, error) {
	var features, logits [][]float32
	for _, e := range s.measured.Examples {
		if r := s.layout.read(e.Values); !e.Attack {
			features = append(features, r.testimony.Data)
			logits = append(logits, r.own.Data)
		}
	}
	return fit.Teach(features, logits)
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
