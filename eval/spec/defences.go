package spec

import (
	"cmp"
	"errors"
	"fmt"
	"image"
	"strings"

	"github.com/vitshield/vitshield/attack"
	"github.com/vitshield/vitshield/defence"
	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/detect/baseline"
	"github.com/vitshield/vitshield/eval"
	"github.com/vitshield/vitshield/neuroshield"
	"github.com/vitshield/vitshield/nn"
)

// DefenceKinds lists the kinds of defence.
func DefenceKinds() []string { return strings.Fields("jpeg smoothing shield model armro") }

func (b *Builder) defence(r *reader) ([]eval.Defence, error) {
	d := eval.Defence{Name: r.name()}
	var model nn.Model
	var err error
	switch r.Kind {
	case "jpeg":
		quality := r.int("quality", 50)
		model, err = defence.JPEG(b.Model, quality)
		d.Settings = fmt.Sprintf("JPEG quality %d, then ", quality)
	case "shield":
		model, err = b.shield(r)
	case "model":
		model, err = b.rival(r.text("name", ""))
	case "smoothing":
		s := defence.DefaultSmoothing()
		s.Sigma, s.Draws = r.float("sigma", s.Sigma), r.int("draws", 100)
		d.Settings, d.Classify, err = fmt.Sprintf("smoothing %+v", s), s.Defence(b.Model), s.Validate()
	case "armro":
		err = b.armro(&d)
	default:
		err = fmt.Errorf("unknown kind: use one of %s", strings.Join(DefenceKinds(), ", "))
	}
	if err == nil && model != nil {
		d.Settings, d.Classify = d.Settings+eval.Identify(model), defence.Of(model)
	}
	return []eval.Defence{d}, cmp.Or(err, r.done())
}

// shield puts a shield, or with random=SEED a random mask as dense, on a model that was attacked without it.
func (b *Builder) shield(r *reader) (nn.Model, error) {
	file, random := r.text("file", ""), r.int("random", -1)
	if file == "" {
		return nil, errors.New("name its file, as in shield:file=vit.shield")
	}
	shield, err := neuroshield.Open(file)
	if err != nil {
		return nil, err
	}
	if random >= 0 {
		shield = shield.Shuffled(uint64(random))
	}
	return shield.Wrap(b.Model)
}

func (b *Builder) rival(name string) (nn.Model, error) {
	if name == "" {
		return nil, errors.New("name it, as in model:name=fine-tuned/")
	}
	rival, err := cached(map[string]nn.Model{}, name, b.Classifier)
	if err != nil {
		return nil, err
	}
	return rival, attack.CheckSurrogate(b.Model, rival)
}

func (b *Builder) armro(d *eval.Defence) error {
	armro, err := baseline.NewARMRO(b.Model)
	if err != nil {
		return err
	}
	config := detect.Config{Model: b.Model}
	d.Settings, d.Classify = "ARMRO, "+armro.String(), func(t *nn.Tape, img image.Image) (int, error) {
		p, err := armro.Predict(config.Evidence(t, t.Input(img, b.Model.Info().Preprocess)))
		return p.Label, err
	}
	return nil
}
