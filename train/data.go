package train

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/vitshield/vitshield/dataset"
)

// Data is images to train on, and others to judge the result by.
type Data struct {
	Train, Test []dataset.Sample
	// Classes names the labels, and is empty for unlabelled data.
	Classes []string
	// SetAside means that Test was taken from the images given for training, as they came with no test part.
	SetAside bool
	// Copies counts the images that were left out, because they show the picture of a test image.
	Copies int

	digests map[string]string // of the images that Gather decoded, by path
}

// DataOptions says how Gather finds and divides images.
type DataOptions struct {
	// Options says whether to read labels, and may give the classes that they must name. Its Split is ignored.
	dataset.Options
	// Test holds the paths of the test images. Without it they are the data set's own test part, or else set aside.
	Test []string
	// Holdout is the share that is then set aside, and Share is the share of the rest that is trained on.
	Holdout, Share float64
	// NoCopies vouches that no two files show one picture. It is for images that differ only in fine detail, such as
	// those of a fixed camera, which would otherwise be taken for copies.
	NoCopies bool
	// Unlabelled lets images lack a label, which [Data.LabelWith] then gives them.
	Unlabelled bool
	// Pass, if set, follows the decoding of the images.
	Pass Pass
}

// DefaultDataOptions reads labels, trains on everything, and sets a tenth aside if it must.
func DefaultDataOptions() DataOptions {
	return DataOptions{Options: dataset.Options{Labels: true}, Holdout: 0.1, Share: 1}
}

// Gather lists and decodes the images under paths, and names every one that is bad. Shares keep the balance of the
// classes, and are the same on every run, so that a later stage of training is never judged on an earlier one's
// images. No picture is in both parts, even if it was saved again or resized.
func Gather(paths []string, o DataOptions) (d Data, err error) {
	if !(o.Share > 0 && o.Share <= 1 && o.Holdout > 0 && o.Holdout < 1) {
		return d, fmt.Errorf("the share to train on (%g) must be in (0,1], and the share to set aside (%g) in (0,1)", o.Share, o.Holdout)
	}
	o.Split = "train"
	if d.Train, d.Classes, err = dataset.List(paths, o.Options); err != nil {
		return d, err
	}
	if o.Labels && !o.Unlabelled {
		if err := checkLabels(d.Train, d.Classes); err != nil {
			return d, err
		}
	}
	o.Split, o.Classes = "test", d.Classes
	if d.Test, err = findTest(paths, d.Train, o); err != nil {
		return d, err
	}
	d.Train = without(d.Train, d.Test)
	d.SetAside = len(d.Test) == 0
	divide := d.dropTestCopies
	if d.SetAside {
		divide = d.setAside
	}
	if err := divide(o); err != nil {
		return d, err
	}
	if len(d.Train) == 0 && d.Copies > 0 {
		return d, ErrAllCopies
	}
	if len(d.Train) == 0 {
		return d, errors.New("no images are left to train on beside the test images")
	}
	return d, nil
}

// ErrAllCopies means that every image for training looks like a copy of a test image.
var ErrAllCopies = errors.New("no images are left to train on: they all look like copies of the test images")

func checkLabels(samples []dataset.Sample, classes []string) error {
	for _, s := range samples {
		switch {
		case s.Label >= 0 && s.Label < len(classes):
		case s.Class != "" && len(classes) > 0:
			return fmt.Errorf("%s: its class %q is not among the %d that are trained", s.Path, s.Class, len(classes))
		default:
			return fmt.Errorf("%s has no label: put the images in a folder for each class, or list them in a labels.csv", s.Path)
		}
	}
	if len(classes) < 2 {
		return fmt.Errorf("a classifier needs two classes or more, but there are %d: %q", len(classes), classes)
	}
	return nil
}

// findTest returns the images that o names, or those of the paths' own test parts, or none.
func findTest(paths []string, training []dataset.Sample, o DataOptions) ([]dataset.Sample, error) {
	named := len(o.Test) > 0
	if !named {
		o.Test = slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return !hasTestPart(o.Context, path, training) })
		o.Skipped = nil // these paths have been walked once
	}
	if len(o.Test) == 0 {
		return nil, nil
	}
	samples, _, err := dataset.List(o.Test, o.Options)
	if !named {
		samples = without(samples, training)
	}
	if err != nil || !o.Labels || o.Unlabelled {
		return samples, err
	}
	if !named && !slices.ContainsFunc(samples, func(s dataset.Sample) bool { return s.Class != "" }) {
		return nil, nil // a competition's test part, whose labels are secret
	}
	return samples, checkLabels(samples, o.Classes)
}

// hasTestPart looks for images that training didn't get, since a path without parts gives all of its own for either split.
func hasTestPart(ctx context.Context, path string, training []dataset.Sample) bool {
	if path == "-" {
		return false
	}
	samples, _, err := dataset.List([]string{path}, dataset.Options{Context: ctx, Split: "test"})
	return err == nil && len(without(samples, training)) > 0
}

// without drops the samples that are among others, and any that was named twice.
func without(samples, others []dataset.Sample) []dataset.Sample {
	seen := map[string]bool{}
	isRepeat := func(s dataset.Sample) bool {
		path, err := filepath.Abs(s.Path)
		if err != nil {
			path = s.Path
		}
		defer func() { seen[path] = true }()
		return seen[path]
	}
	for _, s := range others {
		isRepeat(s)
	}
	return slices.DeleteFunc(slices.Clone(samples), isRepeat)
}
