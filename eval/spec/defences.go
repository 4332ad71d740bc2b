package spec

import (
	"context"
	"errors"
	"image"

	"github.com/vitshield/vitshield/attack"
	"github.com/vitshield/vitshield/defence"
	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/detect/baseline"
	"github.com/vitshield/vitshield/eval"
	"github.com/vitshield/vitshield/internal/setting"
	"github.com/vitshield/vitshield/neuroshield"
	"github.com/vitshield/vitshield/nn"
)

// A defenceKind is the settings of one kind of defence.
type defenceKind interface {
	defence(ctx context.Context, b *Builder) (eval.Defence, error)
}

var defences = setting.Table[defenceKind]{
	{Name: "jpeg", Help: "JPEG compression", New: func() defenceKind { return &jpeg{Quality: 50} }},
	{Name: "smoothing", Help: "randomized smoothing",
		New: func() defenceKind { return &smoothing{defence.DefaultSmoothing().Sigma, 100} }},
	{Name: "shield", Help: "a shield or, with random=SEED, a random mask as dense",
		New: func() defenceKind { return new(shield) }},
	{Name: "model", Help: "another model with the same classes", New: func() defenceKind { return new(rival) }},
	{Name: "armro", Help: "masking the most attended patches", New: func() defenceKind { return new(armro) }},
}

// DefenceKinds lists the kinds of defence.
func DefenceKinds() []string { return defences.Names() }

// Defence builds one defence of the builder's Model, which must be set.
func (b *Builder) Defence(ctx context.Context, s Spec) (eval.Defence, error) {
	kind, err := defences.Read(s, new(naming))
	if err != nil {
		return eval.Defence{}, err
	}
	d, err := kind.defence(ctx, b)
	d.Name = b.name(s)
	return d, err
}

// answerOf returns the defence that takes a model's answer as it is.
func answerOf(m nn.Model, err error) (eval.Defence, error) {
	if err != nil {
		return eval.Defence{}, err
	}
	return eval.Defence{Settings: setting.ModelIdentity(m), Classify: defence.Of(m)}, nil
}

type jpeg struct {
	Quality int `key:"quality"`
}

func (j *jpeg) defence(_ context.Context, b *Builder) (eval.Defence, error) {
	return answerOf(defence.JPEG(b.Model, j.Quality))
}

type smoothing struct {
	Sigma float64 `key:"sigma"`
	Draws int     `key:"draws"`
}

func (s *smoothing) defence(_ context.Context, b *Builder) (eval.Defence, error) {
	d := defence.DefaultSmoothing()
	d.Sigma, d.Draws = s.Sigma, s.Draws
	return eval.Defence{Settings: setting.Identity("smoothing", d), Classify: d.Defence(b.Model)}, d.Validate()
}

// shield puts a shield, or a random mask as dense, on a model that was attacked without it.
type shield struct {
	File   string  `key:"file"`
	Random *uint64 `key:"random"` // the mask's seed
}

func (s *shield) defence(_ context.Context, b *Builder) (eval.Defence, error) {
	if s.File == "" {
		return eval.Defence{}, errors.New("name its file, as in shield:file=vit.shield")
	}
	mask, err := neuroshield.Open(s.File)
	if err != nil {
		return eval.Defence{}, err
	}
	if s.Random != nil {
		mask = mask.Shuffled(*s.Random)
	}
	return answerOf(mask.Wrap(b.Model))
}

// rival is another model with the same classes.
type rival struct {
	Name string `key:"name"`
}

func (r *rival) defence(ctx context.Context, b *Builder) (eval.Defence, error) {
	if r.Name == "" {
		return eval.Defence{}, errors.New("name it, as in model:name=fine-tuned/")
	}
	m, err := b.open(ctx, r.Name)
	if err != nil {
		return eval.Defence{}, err
	}
	return answerOf(m, attack.CheckSurrogate(b.Model, m))
}

// armro is both a defence and a detector.
type armro struct{}

func (armro) defence(_ context.Context, b *Builder) (eval.Defence, error) {
	a, err := baseline.NewARMRO(b.Model)
	if err != nil {
		return eval.Defence{}, err
	}
	classify := func(t *nn.Tape, img image.Image) (int, error) {
		p, err := a.Predict(detect.Config{Model: b.Model}.Evidence(t, t.Input(img, b.Model.Info().Preprocess)))
		return p.Label, err
	}
	return eval.Defence{Settings: "ARMRO, " + a.String(), Classify: classify}, nil
}

func (armro) guard(_ context.Context, b *Builder) (eval.Guard, error) {
	a, err := baseline.NewARMRO(b.Model)
	return eval.Guard{Config: b.alone(a)}, err
}
