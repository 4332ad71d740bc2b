package eval

import (
	"bytes"
	"cmp"
	"fmt"
	"image"
	"slices"

	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/nn"
)

// A picture is an image to be judged: one of the user's, or one made from it.
type picture struct {
	key  key
	path string // of the user's image
	area int    // its pixels
	// label is the true class. For an image without one it is −1 until the model has answered.
	label int
	open  func() (image.Image, error)
}

func (p picture) hasLabel() bool { return p.label >= 0 }

// A split is the three sets of images, which share no image and no copy of one.
type split struct {
	fit, calibration, test []picture
	copies                 int
	// Attacks start from the victims, and false alarms are counted on the honest images. Without a policy, both are all of test.
	victims, honest []picture
}

const (
	// fallbackFPR is reported when there are too few images for detect.DefaultFPR.
	fallbackFPR = 0.05
	// minTest is how many test images must be left for a rate to be worth its calibration images.
	minTest = 100
)

// splitImages shuffles the images by the seed and their names. Test images come from the front of that order, and calibration
// and then fitting images from the back, so that changing one size leaves the other sets, and their stored work, as they were.
// Its error names every file that it met and couldn't use.
func (r *run) splitImages(want Sizes) error {
	p := picker{run: r}
	images, reference := r.blockedFirst(shuffled(r.Images, r.Seed), want.Test), shuffled(r.Reference, r.Seed)
	r.test = p.take(&images, want.Test)
	if len(reference) > 0 {
		all := p.take(&reference, want.Calibration+want.Fit)
		calibration := min(want.Calibration, len(all)-min(want.Fit, len(all)/4))
		r.calibration, r.fit = all[:calibration], all[calibration:]
		return p.err()
	}
	// Only decoding tells copies apart, and the sizes depend on how many images are left without them.
	slices.Reverse(images)
	back := p.take(&images, want.Calibration+want.Fit)
	slices.Reverse(back)
	all := append(r.test, back...)
	got := share(len(all), want, r.FPR)
	r.test, all = all[:got.Test], all[got.Test:]
	slices.Reverse(all)
	r.calibration, r.fit = all[:got.Calibration], all[got.Calibration:][:got.Fit]
	return p.err()
}

// blockedFirst makes every other test image a blocked one while they last, if they are rarer than that.
func (r *run) blockedFirst(images []Image, test int) (ordered []Image) {
	isBlocked := func(img Image) bool { return r.gate.blocks(img.Label) }
	blocked, others := those(images, isBlocked), slices.DeleteFunc(slices.Clone(images), isBlocked)
	if len(blocked) >= len(others) {
		return images
	}
	pairs := min(len(blocked), test/2)
	for i := range pairs {
		ordered = append(ordered, blocked[i], others[i])
	}
	return append(ordered, shuffled(slices.Concat(blocked[pairs:], others[pairs:]), r.Seed)...)
}

// share divides n images. Calibration gets what the rate needs if enough are left to test it on, and half of them at least.
func share(n int, want Sizes, fpr float64) Sizes {
	if n >= want.Fit+want.Calibration+want.Test {
		return want
	}
	got := Sizes{Fit: min(want.Fit, n/5)}
	n -= got.Fit
	need := detect.MinImages(cmp.Or(fpr, detect.DefaultFPR))
	if fpr == 0 && n < need+min(minTest, want.Test) {
		need = detect.MinImages(fallbackFPR)
	}
	got.Calibration = max(0, min(want.Calibration, n-1, max(need, n/2, n-want.Test)))
	got.Test = min(want.Test, n-got.Calibration)
	return got
}

func shuffled(images []Image, seed uint64) []Image {
	type placed struct {
		Image
		place nn.Seed
	}
	order := make([]placed, len(images))
	for i, img := range images {
		order[i] = placed{img, nn.SeedFor(seed, fmt.Sprint(img.Label, " ", img.Name))}
	}
	slices.SortStableFunc(order, func(a, b placed) int { return bytes.Compare(a.place[:], b.place[:]) })
	images = make([]Image, len(order))
	for i := range order {
		images[i] = order[i].Image
	}
	return images
}

// wanted returns how many images would give figures to rely on, or zero if the suite has that many.
func (r *run) wanted() int {
	need := max(minTest, fewSuccesses*len(r.test)/len(r.victims))
	if len(r.calibration) > 0 {
		need += detect.MinImages(detect.DefaultFPR) * len(r.test) / len(r.honest) // blocked images set no threshold
	}
	if len(r.fit) > 0 {
		need = (5*need + 3) / 4
	}
	if need+r.copies <= len(r.Images)+len(r.Reference) {
		return 0
	}
	return need + r.copies
}
