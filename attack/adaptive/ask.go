package adaptive

import (
	"context"
	"fmt"
	"slices"

	"github.com/vitshield/vitshield/attack"
	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/internal/setting"
	"github.com/vitshield/vitshield/internal/work"
	"github.com/vitshield/vitshield/nn"
)

// Ask is an attacker who can only send images to a guarded service: [attack.RayS] on the guard's verdict. Like a client of
// examples/upload, it sees the label of an image that passes, and of any other only that it was refused.
type Ask struct {
	Guard *detect.Guard `key:"-"`
	Base  attack.RayS
	Tactics
}

// Tactics is what an [Ask] is up against, and how it searches.
type Tactics struct {
	// Follow is what the search takes for progress. Refusals lead it to the model's boundary even where the guard flags all
	// that lies beyond, but a false alarm leads it astray. With FollowLabels the service shows the labels of refused images too.
	Follow string `key:"follow" help:"what the attacker takes for progress" oneof:"passes refusals labels"`
	// Memory attacks each image behind an empty [detect.Guard.WithMemory]. One that doesn't get through is left unchanged.
	Memory bool `key:"memory" help:"attack a guard that remembers what it has flagged"`
}

// The values of Tactics.Follow.
const (
	FollowPasses   = "passes"   // a wrong label that passes
	FollowRefusals = "refusals" // that, or any refusal
	FollowLabels   = "labels"   // a wrong label, passed or not
)

// NewAsk returns up to 2,000 queries.
func NewAsk(g *detect.Guard, eps float32) Ask {
	return Ask{g, attack.NewRayS(eps), Tactics{Follow: FollowPasses}}
}

// Goal returns the budget.
func (a Ask) Goal() attack.Goal { return a.Base.Goal() }

// Identity names the attack and all its settings, but not the guard, which a store must name beside it.
func (a Ask) Identity() string { return setting.Identity("adaptive-rays", a) }

// Perturb implements [attack.Attack]. m must be the guard's model.
func (a Ask) Perturb(t *nn.Tape, dst nn.Tensor, m nn.Model, x nn.Tensor, y []int) error {
	if err := checkModel(a.Guard, m); err != nil {
		return err
	}
	if !slices.Contains([]string{FollowPasses, FollowRefusals, FollowLabels}, a.Follow) {
		return fmt.Errorf("an attacker follows passes, refusals or labels, not %q", a.Follow)
	}
	if x.Dim(0) != len(y) || len(dst.Data) != len(x.Data) {
		return fmt.Errorf("there are %d labels for images of shape %v, and a destination of %v", len(y), x.Shape(), dst.Shape())
	}
	for i := range y {
		c := &client{Ask: a}
		if a.Memory {
			c.Guard = a.Guard.WithMemory()
		}
		c.Base.Oracle = c.send
		one := func(batch nn.Tensor) nn.Tensor { return nn.FromSlice(batch.Item(i), 1, x.Dim(1), x.Dim(2), 3) }
		if err := c.Base.Perturb(t, one(dst), m, one(x), y[i:i+1]); err != nil {
			return err
		}
		if a.Memory && !c.won { // the last query might pass a guard without one, which isn't the question
			copy(dst.Item(i), x.Item(i))
		}
	}
	return nil
}

// A client sends the queries about one image.
type client struct {
	Ask
	sent uint64
	won  bool
}

func (c *client) send(t *nn.Tape, q attack.Query) (attack.Answer, error) {
	c.sent++
	// A right label that counts for nothing, refused or not, needs no second opinion. A memory then misses the few such
	// images that it would have flagged, which favours the attacker.
	if c.Follow != FollowRefusals && !blocks(c.Guard, q.Label) {
		p, err := nn.Classify(t, c.Guard.Config().Model, q.Image)
		if err != nil || p.Label == q.Label {
			return attack.Right, err
		}
		if c.Follow == FollowLabels && !q.InBudget && !c.Memory {
			return attack.Wrong, nil
		}
	}
	// The seed isn't drawn from the tape, so the search takes the same course whichever checks are left out.
	seed := nn.SeedFor(c.sent, work.Digest(q.Image))
	v, err := c.Guard.CheckSeeded(t.Context(), q.Image, &seed)
	answer := c.answer(v, q.Label)
	c.won = q.InBudget && answer == attack.Wrong
	return answer, err
}

// answer returns what the search makes of a verdict.
func (c *client) answer(v detect.Verdict, label int) attack.Answer {
	switch {
	case getsThrough(c.Guard, v, label):
		return attack.Wrong
	case c.Follow == FollowLabels && v.Label != label:
		return attack.Refused
	case c.Follow == FollowRefusals && !v.Passed() && !blocks(c.Guard, label): // a blocked image is refused from the start
		return attack.Refused
	}
	return attack.Right
}

type askRecipe struct {
	attack.RayS
	Tactics
}

func (r askRecipe) Build(_ context.Context, e attack.Env) (attack.Attack, error) {
	g, err := guardOf(e)
	return Ask{g, r.RayS, r.Tactics}, err
}

func newAskRecipe() askRecipe {
	a := NewAsk(nil, 8.0/255)
	return askRecipe{a.Base, a.Tactics}
}
