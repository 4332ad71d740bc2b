package main

import (
	"errors"
	"image"
	"slices"

	"github.com/vitshield/vitshield/attack"
	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/pixels"
)

const (
	// A search that still needs over hopelessRadius levels after hopelessAfter queries is given up.
	hopelessAfter  = 1000
	hopelessRadius = 12
	// shown is the most queries from before the budget is reached that the memory gets to see.
	shown = 30
)

var errHopeless = errors.New("hopeless")

// An asker is adaptive.Ask with FollowLabels, against a guard with a memory and one without at once. The search never
// depends on a verdict, so the guards are asked only once the model is wrong within the budget.
type asker struct {
	*trial
	remembering *detect.Guard
	clean       *pixels.Image
	earlier     []image.Image // the latest queries that the model got wrong

	// These hold the first query at which the model was wrong within the budget, and those that passed. Zero means none.
	Fooled     int `json:"fooled"`
	Plain      int `json:"plain"`
	WithMemory int `json:"with_memory"`
	Queries    int `json:"queries"`
	// Radius is the least that gave a wrong label within hopelessAfter queries, in levels.
	Radius int `json:"radius"`
}

func ask(t *trial) any {
	a := &asker{trial: t, remembering: t.guard.WithMemory(), clean: pixels.FromImage(t.image), Radius: 255}
	rays := attack.RayS{Eps: eps, Queries: queries, Oracle: a.answer}
	_, err := attack.Run(t.tape, rays, t.guard.Config().Model, t.image, -1, attack.AtFile)
	if errors.Is(err, errHopeless) {
		return a
	}
	return must(a, err)
}

func (a *asker) answer(_ *nn.Tape, q attack.Query) (attack.Answer, error) {
	if a.Queries >= hopelessAfter && a.Radius > hopelessRadius {
		return attack.Right, errHopeless
	}
	a.Queries++
	if a.label(q.Image) == q.Label {
		return attack.Right, nil
	}
	query := pixels.FromImage(q.Image)
	if a.Queries <= hopelessAfter {
		a.Radius = min(a.Radius, levelsBetween(query, a.clean))
	}
	if !q.InBudget {
		a.earlier = append(a.earlier[max(0, len(a.earlier)+1-shown):], query.Round())
		return attack.Refused, nil
	}
	if a.Fooled == 0 {
		a.Fooled = a.Queries
		// Further flags would add nothing to the memory, or else only help it.
		slices.Reverse(a.earlier)
		_ = slices.ContainsFunc(a.earlier, func(img image.Image) bool { return !a.passes(a.remembering, img) })
	}
	if a.Plain == 0 && a.passes(a.guard, q.Image) {
		a.Plain = a.Queries
	}
	if !a.passes(a.remembering, q.Image) {
		return attack.Refused, nil
	}
	a.WithMemory = a.Queries
	return attack.Wrong, nil
}

func levelsBetween(a, b *pixels.Image) int {
	var largest float32
	for i, v := range a.Pix {
		largest = max(largest, v-b.Pix[i], b.Pix[i]-v)
	}
	return int(255*largest + 0.5)
}
