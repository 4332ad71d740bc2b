package main

import "github.com/vitshield/vitshield/attack"

// plant sends a victim's clean image to a guard without a memory, and to one in which an attacker who has that very image
// has had a near copy flagged.
func plant(t *trial) any {
	var r struct {
		Planted      bool `json:"planted"`
		RefusedAlone bool `json:"refused_alone"`
		RefusedAfter bool `json:"refused_after_plant"`
		Label        int  `json:"label"`
	}
	r.Label = t.label(t.image)
	r.RefusedAlone = !t.passes(t.guard, t.image)
	remembering := t.guard.WithMemory()
	attacked := must(attack.Run(t.tape, attack.NewFGSM(eps), t.guard.Config().Model, t.image, -1, attack.AtFile))
	for try := 0; try < 5 && !r.Planted; try++ {
		r.Planted = !t.passes(remembering, attacked.Image)
	}
	r.RefusedAfter = !t.passes(remembering, t.image)
	return r
}
