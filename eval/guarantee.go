package eval

// A Guarantee is the clean test images that no square patch can get past a guard with another label.
type Guarantee struct {
	// PatchSize is the side of the largest patch, in the pixels of the model's input.
	PatchSize int `json:"patch_size"`
	// Guaranteed follows Rates. An image counts only if its own label is right, and it isn't flagged.
	Guaranteed []Share `json:"guaranteed"`
}

// guaranteeing is a kind of work, which takes about guaranteePasses of the model for an image.
const guaranteeing, guaranteePasses = "guarantee", 40

// floor names the score that a picture can't fall under, with any patch that changes its label.
func (g *guard) floor() key { return keyOf("floor", g.columns[0]) }

// findFloors stores that score for each guard that has one, and with it the pictures' own scores, which share its passes.
func (r *run) findFloors(pictures []picture) error {
	guards := those(r.guards, func(g *guard) bool { return g.Config.PatchSize() > 0 })
	if len(guards) == 0 {
		return nil
	}
	r.clock.plan(guaranteeing, len(pictures), guaranteePasses)
	return r.examine(stage{guaranteeing, "finding the guarantee"}, pictures, func(e *examination, _ int) {
		e.classify()
		for _, g := range guards {
			e.score(g, 0)
			e.fill("detector "+g.Name, g.floor(), 0, func() (float64, error) {
				floor, err := g.Config.Floor(e.passes())
				return float64(floor), err
			})
		}
	})
}

func (r *run) measureGuarantee(g *guard) *Guarantee {
	if g.Config.PatchSize() == 0 {
		return nil
	}
	return &Guarantee{g.Config.PatchSize(), mapped(r.rates, func(rate float64) Share {
		return count(r.test, func(p picture) bool {
			right := !p.hasLabel() || r.label(p, r.answer) == p.label
			floor := float32(r.store.facts(p.key)[g.floor()])
			return right && !r.flags(g, p, rate) && g.ranking.Flags([]float32{floor}, rate)
		})
	})}
}
