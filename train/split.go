package train

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/vitshield/vitshield/dataset"
	"github.com/vitshield/vitshield/internal/preflight"
)

// setAside moves a share of the pictures to the test part. A picture's copies train with it, or are left out.
func (d *Data) setAside(o DataOptions) error {
	pictures, err := d.pictures(d.Train, o)
	if err != nil {
		return err
	}
	firsts := make([]dataset.Sample, len(pictures))
	copiesOf := map[string][]dataset.Sample{}
	for i, versions := range pictures {
		firsts[i] = versions[0]
		copiesOf[versions[0].Path] = versions
	}
	firsts = mixed(firsts)
	kept := len(firsts) - portion(len(firsts), o.Holdout)
	all := len(d.Train)
	d.Train, d.Test = nil, firsts[kept:]
	for _, first := range firsts[:kept] {
		d.Train = append(d.Train, copiesOf[first.Path]...)
	}
	d.Copies = all - len(d.Train) - len(d.Test)
	d.Train = shareOf(d.Train, o.Share)
	return nil
}

// dropTestCopies leaves the test part as it was given, and takes its copies out of the training part.
func (d *Data) dropTestCopies(o DataOptions) error {
	d.Train = shareOf(mixed(d.Train), o.Share)
	pictures, err := d.pictures(slices.Concat(d.Test, d.Train), o)
	if err != nil {
		return err
	}
	isTest := map[string]bool{}
	for _, s := range d.Test {
		isTest[s.Path] = true
	}
	for _, versions := range pictures {
		for _, s := range versions[1:] {
			isTest[s.Path] = isTest[versions[0].Path]
		}
	}
	all := len(d.Train)
	d.Train = slices.DeleteFunc(d.Train, func(s dataset.Sample) bool { return isTest[s.Path] })
	d.Copies = all - len(d.Train)
	return nil
}

// pictures decodes the samples, and returns each picture's versions, in the order in which they first come.
func (d *Data) pictures(samples []dataset.Sample, o DataOptions) ([][]dataset.Sample, error) {
	images, err := preflight.Samples(cmp.Or(o.Context, context.Background()), samples, o.Pass)
	if err != nil {
		return nil, err
	}
	d.digests = digestsOf(images)
	if o.NoCopies {
		return slices.Collect(slices.Chunk(samples, 1)), nil
	}
	pictures := make([][]dataset.Sample, len(samples))
	for i, first := range preflight.Groups(images) {
		pictures[first] = append(pictures[first], samples[i])
	}
	return slices.DeleteFunc(pictures, func(versions []dataset.Sample) bool { return versions == nil }), nil
}

func shareOf(samples []dataset.Sample, share float64) []dataset.Sample {
	return samples[:min(len(samples), portion(len(samples), share))]
}

func portion(n int, share float64) int { return max(1, int(math.Round(float64(n)*share))) }

// mixed orders samples so that every prefix has the classes in proportion, starting with one of each.
func mixed(samples []dataset.Sample) []dataset.Sample {
	type ranked struct {
		dataset.Sample
		rank int // within its class
	}
	list, counts := make([]ranked, len(samples)), map[int]int{}
	for i, from := range rand.New(rand.NewPCG(1, 2)).Perm(len(samples)) {
		list[i] = ranked{samples[from], counts[samples[from].Label]}
		counts[samples[from].Label]++
	}
	place := func(r ranked) float64 { return float64(r.rank) / float64(counts[r.Label]) }
	slices.SortStableFunc(list, func(a, b ranked) int { return cmp.Compare(place(a), place(b)) })
	for i, r := range list {
		samples[i] = r.Sample
	}
	return samples
}
