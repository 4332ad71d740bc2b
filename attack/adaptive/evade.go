package adaptive

import (
	"context"
	"fmt"
	"image"
	"strconv"

	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/nn"
)

// EvadeOptions adjusts [Evade]. The zero value is ready.
type EvadeOptions struct {
	// Tries is the most times that the image is sent; zero means 100.
	Tries int
	// All makes every try, for a rate. Otherwise the first that gets through is the last.
	All bool
	// Seed, if set, makes the tries repeatable. Their draws are derived from it, and are never those of the seed itself.
	Seed *nn.Seed
}

// An Evasion is what came of sending a guard one image again and again.
type Evasion struct {
	// Tries counts the checks made, and Passes those that the image passed, with a wrong label or in spite of a policy.
	Tries  int `json:"tries"`
	Passes int `json:"passes"`
	// First is the first try that got through, from 1, or zero if none did.
	First int `json:"first"`
}

// Within reports whether the image got through in n tries or fewer.
func (e Evasion) Within(n int) bool { return e.First > 0 && e.First <= n }

func (e Evasion) String() string {
	if e.First == 0 {
		return fmt.Sprintf("refused %d of %[1]d times", e.Tries)
	}
	return fmt.Sprintf("unflagged on try %d", e.First)
}

// Evade sends an image with a true label to a guard, with fresh draws each time unless the guard has a memory. It stops at once if the guard's label is right
// or its policy blocks the image, since neither of those depends on the draw.
func Evade(ctx context.Context, g *detect.Guard, img image.Image, label int, o EvadeOptions) (e Evasion, err error) {
	if classes := len(g.Config().Model.Info().Classes); label < 0 || label >= classes {
		return e, fmt.Errorf("the label %d is not one of the model's classes, 0 to %d", label, classes-1)
	}
	if o.Tries < 0 {
		return e, fmt.Errorf("the number of tries can't be %d", o.Tries)
	} else if o.Tries == 0 {
		o.Tries = 100
	}
	for e.Tries < o.Tries && (o.All || e.First == 0) {
		var seed *nn.Seed
		if e.Tries++; o.Seed != nil {
			seed = new(nn.SeedFor(0, "try "+strconv.Itoa(e.Tries)+" "+string(o.Seed[:])))
		}
		v, err := g.CheckSeeded(ctx, img, seed)
		if err != nil {
			return Evasion{}, err
		}
		if v.Blocked || v.Label == label && !blocks(g, label) {
			break
		}
		if getsThrough(g, v, label) {
			if e.Passes++; e.First == 0 {
				e.First = e.Tries
			}
		}
	}
	return e, nil
}
