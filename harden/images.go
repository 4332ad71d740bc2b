package harden

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/vitshield/vitshield/dataset"
	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/train"
)

// MinPerClass is the fewest images of each class that a witness is trained on. It needs several times as many to be good.
const MinPerClass = 20

// ErrTooFew means that the images can't teach a witness all of the model's classes, or can't set its threshold.
var ErrTooFew = errors.New("too few images")

func checkCount(images, classes int) error {
	if images >= MinPerClass*classes {
		return nil
	}
	return fmt.Errorf("%w for the model's %d classes: a witness needs %d or more of each, and there are %d in all to train on. "+
		"With so many classes, use calibrate", ErrTooFew, classes, MinPerClass, images)
}

// checkClasses refuses data with a rare class. The witness would object to every honest image of it, and protect none.
func checkClasses(d train.Data, info nn.Info) error {
	counts := make([]int, len(d.Classes))
	for _, s := range d.Train {
		counts[s.Label]++
	}
	var rare []string
	for class, n := range counts {
		if n < MinPerClass {
			rare = append(rare, fmt.Sprintf("%q has %d", info.ClassName(class), n))
		}
	}
	if rare == nil {
		return nil
	}
	const shown = 10
	return fmt.Errorf("%w of %d of the %d classes: a witness needs %d or more of each to train on, and %s",
		ErrTooFew, len(rare), len(counts), MinPerClass, strings.Join(rare[:min(shown, len(rare))], ", "))
}

// checkHeld refuses held images that can't support the rate. Those of blocked classes won't count towards it, and
// where they have no labels, their share is taken to be that of the training images.
func (j *job) checkHeld() error {
	held := len(j.allowed(j.data.Test))
	if trained := len(j.data.Train); held == len(j.data.Test) && trained > 0 {
		held = held * len(j.allowed(j.data.Train)) / trained
	}
	fpr := cmp.Or(j.FPR, detect.DefaultFPR)
	if need := detect.MinImages(fpr); held < need {
		return fmt.Errorf("%w are held out: a false-alarm rate of %.4g%% needs %d or more that may be let in, and there are %d. "+
			"Add images, hold out more of them, or choose a higher rate", ErrTooFew, 100*fpr, need, held)
	}
	return nil
}

// allowed leaves out the images whose label is a blocked class.
func (j *job) allowed(samples []dataset.Sample) []dataset.Sample {
	return slices.DeleteFunc(slices.Clone(samples), func(s dataset.Sample) bool { return slices.Contains(j.method.Blocked, s.Label) })
}

// name is what a bundle remembers of an image.
func (j *job) name(s dataset.Sample) string { return j.data.Digest(s)[:16] }

// unseen returns the images that the witness wasn't trained on.
func (j *job) unseen() []dataset.Sample {
	trained := map[string]bool{}
	for _, name := range j.method.Trained {
		trained[name] = true
	}
	return slices.DeleteFunc(slices.Concat(j.data.Test, j.data.Train), func(s dataset.Sample) bool { return trained[j.name(s)] })
}
