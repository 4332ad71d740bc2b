package fit

import (
	"errors"
	"image"
	"math"
	"math/rand/v2"

	"github.com/vitshield/vitshield/attack"
	"github.com/vitshield/vitshield/internal/damage"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/pixels"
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

func attackLessons(info nn.Info, surrogates []nn.Model) []attackLesson {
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
	for _, surrogate := range surrogates {
		lessons = append(lessons, transferLessons(surrogate)...)
	}
	return lessons
}

// transferLessons gives a surrogate two turns, since its attacks are the hardest to tell from a photograph's own texture.
func transferLessons(surrogate nn.Model) []attackLesson {
	class, own := "convolutional transfer", func(r *rand.Rand) attack.Attack { return brief(r, attack.NewSGM(levels(r, 8, 20)), 6, 12) }
	if surrogate.Info().Head != nil {
		class, own = "transformer transfer", func(r *rand.Rand) attack.Attack {
			p := attack.NewSE(levels(r, 8, 20))
			p.Steps = 8 + r.IntN(13)
			p.Step = p.Eps / float32(p.Steps) // as published: few pixels reach the budget, so the texture is faint
			return p
		}
	}
	common := func(r *rand.Rand) attack.Attack {
		return brief(r, oneOf(r, attack.NewPGD, attack.NewMIFGSM, attack.NewDIFGSM, attack.NewTIFGSM)(levels(r, 8, 20)), 5, 10)
	}
	return []attackLesson{{class, own, true, surrogate}, {class, common, true, surrogate}}
}

// teach returns an attacked image, or nil if the attempt has nothing to teach.
func (l attackLesson) teach(t *nn.Tape, m nn.Model, img image.Image) (image.Image, error) {
	a, at := l.draw(t.Rand()), oneOf(t.Rand(), attack.AtFile, attack.AtFile, attack.AtInput)
	if l.surrogate != nil && attack.CheckSurrogate(m, l.surrogate) == nil {
		a = attack.Transfer{Attack: a, Surrogate: l.surrogate}
	} else if l.surrogate != nil {
		m = l.surrogate // its own labels leave the same texture
	}
	switch result, err := attack.Run(t, a, m, img, -1, at); {
	case errors.Is(err, attack.ErrBadGradient):
		return nil, nil
	case err != nil || result.LInf == 0 || !result.Success && !l.visible:
		return nil, err
	default:
		return result.Image, nil
	}
}

// cleanClass is that of an image as it came.
const cleanClass = "clean"

// harmlessLesson draws something that happens to honest images. A fit that hadn't seen these would take any noise for an attack.
func harmlessLesson(r *rand.Rand, turn int, size image.Point, p pixels.Preprocess) (class string, change damage.Change) {
	noise := func(most float64) damage.Change {
		return damage.Noise(between(r, 1, most)/255, oneOf(r, 0, 0, r.Float64()))
	}
	jpeg := func(least int) damage.Change { return damage.JPEG(least + r.IntN(96-least)) }
	dark := damage.Tone(between(r, 0.12, 0.6), between(r, 1, 1.6))
	// Loss of detail is measured against what the model can see.
	visible := min(1, float64(min(p.Width, p.Height))/float64(min(size.X, size.Y)))
	switch turn % 12 {
	case 0, 6:
		return "noisy", noise(14)
	case 1:
		return "compressed", jpeg(15)
	case 2:
		return "soft", damage.Blur(visible * between(r, 0.2, 0.8))
	case 3:
		return "noisy", dark.Then(noise(6))
	case 4:
		return "compressed", damage.Fit(p).Then(jpeg(20)) // the blocks then lie on the model's own grid
	case 5:
		return "soft", damage.Scale(visible*between(r, 0.25, 0.9), oneOf(r, pixels.Bilinear, pixels.Bicubic))
	case 7:
		return "noisy and compressed", oneOf(r, noise(14), dark.Then(noise(8))).Then(jpeg(30))
	case 8:
		return cleanClass, oneOf(r, dark, dark, damage.Saturate(0))
	case 9:
		return "noisy", damage.Fit(p).Then(noise(10))
	case 10:
		return "compressed", damage.Scale(visible*between(r, 0.35, 1), pixels.Bicubic).Then(jpeg(30))
	}
	return cleanClass, oneOf(r, damage.Sharpen(between(r, 0.5, 2)), damage.Saturate(between(r, 1.2, 2)), damage.Tone(between(r, 1, 1.6), between(r, 0.5, 1)))
}

func between(r *rand.Rand, lo, hi float64) float64 { return lo + (hi-lo)*r.Float64() }
