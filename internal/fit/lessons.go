package fit

import (
	"errors"
	"image"
	"math"
	"math/rand/v2"

	"github.com/vitshield/vitshield/attack"
	"github.com/vitshield/vitshield/nn"
)

// An attackLesson makes one class of the attacks that a fit learns from. They take few steps, since the fit needs many images
// more than it needs strong attacks, and draw their settings, so that it can't learn one by heart.
type attackLesson struct {
	class string
	draw  func(r *rand.Rand) attack.Attack
	// visible means that the attack leaves its mark whether or not it succeeds, so its failures teach too.
	visible bool
	// surrogate, if set, is attacked in the model's place.
	surrogate nn.Model
}

// levels returns a budget of whole 8-bit levels, each doubling as likely as the next.
func levels(r *rand.Rand, lo, hi float64) float32 {
	return float32(math.Round(math.Exp(between(r, math.Log(lo), math.Log(hi))))) / 255
}

func oneOf[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// brief gives an attack fewer and longer steps.
func brief(r *rand.Rand, p attack.PGD, lo, hi int) attack.PGD {
	p.Steps = lo + r.IntN(hi-lo+1)
	p.Step = p.Eps * float32(between(r, 1, 2.5)) / float32(p.Steps)
	return p
}

func (p Plan) lessons() []attackLesson {
	info := p.Model.Info()
	lessons := []attackLesson{
		{class: "faint", draw: func(r *rand.Rand) attack.Attack { return brief(r, attack.NewPGD(levels(r, 0.8, 2.4)), 3, 7) }},
		{class: "iterated", draw: func(r *rand.Rand) attack.Attack {
			p := brief(r, oneOf(r, attack.NewPGD, attack.NewMIFGSM)(levels(r, 3, 16)), 2, 5)
			p.RandomStart = r.IntN(3) == 0
			return p
		}},
		{class: "one-step", visible: true, draw: func(r *rand.Rand) attack.Attack { return attack.NewFGSM(levels(r, 3, 16)) }},
		{class: "diverse", draw: func(r *rand.Rand) attack.Attack { return brief(r, attack.NewDIFGSM(levels(r, 2, 10)), 3, 6) }},
		{class: "smooth", visible: true, draw: func(r *rand.Rand) attack.Attack { return brief(r, attack.NewTIFGSM(levels(r, 3.5, 12)), 3, 6) }},
		{class: "least", draw: func(r *rand.Rand) attack.Attack {
			c := attack.NewCW()
			c.Steps, c.Rate = 6+r.IntN(5), float32(between(r, 0.002, 0.01))
			return c
		}},
		{class: "boundary", draw: func(*rand.Rand) attack.Attack {
			d := attack.NewDeepFool()
			d.Steps, d.Candidates = 10, 2
			return d
		}},
		{class: "squares", visible: true, draw: func(r *rand.Rand) attack.Attack {
			s := attack.NewSquare(levels(r, 3.5, 12))
			s.Queries = 1 + r.IntN(8)
			return s
		}},
	}
	if info.Tokens.Patches() > 0 && info.Sites&nn.Probs != 0 {
		lessons = append(lessons, attackLesson{class: "patch", visible: true, draw: func(r *rand.Rand) attack.Attack {
			p := attack.NewPatchFool()
			p.Count, p.Steps, p.StopEarly, p.Attention, p.Rate = 1+r.IntN(min(4, info.Tokens.Patches())), 6, true, 0, 0.15
			return p
		}})
	}
	for _, surrogate := range p.Surrogates {
		lessons = append(lessons, transferLessons(surrogate, p.Small)...)
	}
	return lessons
}

// transferLessons gives a surrogate two turns, since its attacks are the hardest to tell from a photograph's own texture.
// Beside a small model those would take most of the time, so there it gets one, of half as many steps.
func transferLessons(surrogate nn.Model, small bool) []attackLesson {
	class, own := "convolutional transfer", func(r *rand.Rand) attack.PGD { return brief(r, attack.NewSGM(levels(r, 8, 20)), 6, 12) }
	if surrogate.Info().Head != nil {
		class, own = "transformer transfer", func(r *rand.Rand) attack.PGD {
			p := attack.NewSE(levels(r, 8, 20))
			p.Steps = 8 + r.IntN(13)
			p.Step = p.Eps / float32(p.Steps) // as published: few pixels reach the budget, so the texture is faint
			return p
		}
	}
	common := func(r *rand.Rand) attack.PGD {
		return brief(r, oneOf(r, attack.NewPGD, attack.NewMIFGSM, attack.NewDIFGSM, attack.NewTIFGSM)(levels(r, 8, 20)), 5, 10)
	}
	lesson := func(draw func(*rand.Rand) attack.PGD) attackLesson {
		return attackLesson{class, func(r *rand.Rand) attack.Attack { return draw(r) }, true, surrogate}
	}
	if small {
		return []attackLesson{lesson(func(r *rand.Rand) attack.PGD { return halved(oneOf(r, own, common)(r)) })}
	}
	return []attackLesson{lesson(own), lesson(common)}
}

// halved goes as far in half as many steps.
func halved(p attack.PGD) attack.PGD {
	distance := p.Step * float32(p.Steps)
	p.Steps = (p.Steps + 1) / 2
	p.Step = distance / float32(p.Steps)
	return p
}

// attempt returns an attacked image, or nil if the attack changed nothing. The label is the model's answer for img.
func (l attackLesson) attempt(t *nn.Tape, m nn.Model, img image.Image, label int) (image.Image, error) {
	a, at := l.draw(t.Rand()), oneOf(t.Rand(), attack.AtFile, attack.AtFile, attack.AtInput)
	if l.surrogate != nil && attack.CheckSurrogate(m, l.surrogate) == nil {
		a = attack.Transfer{Attack: a, Surrogate: l.surrogate}
	} else if l.surrogate != nil {
		m, label = l.surrogate, -1 // its own labels leave the same texture
	}
	switch result, err := attack.Make(t, a, m, img, label, at); {
	case errors.Is(err, attack.ErrBadGradient):
		return nil, nil
	case err != nil || result.LInf == 0:
		return nil, err
	default:
		return result.Image, nil
	}
}

func between(r *rand.Rand, lo, hi float64) float64 { return lo + (hi-lo)*r.Float64() }
