package dataset

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"image"
	"io"
	"iter"
	"path/filepath"
	"strings"

	"github.com/vitshield/vitshield/pixels"
)

// Sample is an image that hasn't been decoded yet.
type Sample struct {
	Path  string // as shown to users; "set.zip/cat/1.png" and "test_batch.bin#7" name images inside files
	Name  string // the base name, which is the same however the image was reached
	Label int    // the index of its class, or -1 if that is unknown
	Class string // its class folder's name or its label's text, if any

	decode  func(readFunc) (image.Image, error)
	decoder *pixels.Decoder
	origin  origin
}

// Open decodes the image. It may be called from any goroutine, repeatedly, and after the walk has ended.
func (s Sample) Open() (image.Image, error) { return s.OpenContext(context.Background()) }

// OpenContext is Open that stops when ctx ends.
func (s Sample) OpenContext(ctx context.Context) (image.Image, error) {
	return s.read(func(r io.Reader) (image.Image, error) { return s.decoder.Decode(ctx, r) })
}

// Hold is OpenContext that keeps the image in the memory budget until release is called, as [pixels.Decoder.Hold] does.
func (s Sample) Hold(ctx context.Context) (img image.Image, release func(), err error) {
	release = func() {}
	img, err = s.read(func(r io.Reader) (img image.Image, err error) {
		img, release, err = s.decoder.Hold(ctx, r)
		return img, err
	})
	return img, release, err
}

func (s Sample) read(read readFunc) (image.Image, error) {
	if s.decode == nil {
		return nil, fmt.Errorf("%s: not an image that Walk or List found", s.Path)
	}
	return s.decode(read)
}

// Stem returns the name without its extension, if that is an image's.
func (s Sample) Stem() string {
	if pixels.IsImage(s.Name, nil) {
		return strings.TrimSuffix(s.Name, filepath.Ext(s.Name))
	}
	return s.Name
}

// Options adjust a walk. The zero value finds every image and reads no labels.
type Options struct {
	// Context, if set, ends the walk with its error.
	Context context.Context
	// Decoder has the limits, the memory budget and any further formats with which samples are opened.
	Decoder pixels.Decoder
	// Stdin supplies the paths for "-", one to a line.
	Stdin io.Reader
	// Labels turns on the reading of labels. Without it a broken labels.csv does no harm.
	Labels bool
	// Classes are the model's class names, which labels are matched with. Without them Walk gives a Label only
	// where the data has an index.
	Classes []string
	// Split is "train" or "test" to take one part of a data set that has parts, or empty to take all.
	// Where the test part is missing or has no labels, the validation part stands in for it.
	Split string
	// Skipped, if set, hears of each file in a folder or an archive that is no image, and of each hidden folder.
	Skipped func(path string)
}

// ErrNoImages is the error for a path under which nothing was found.
var ErrNoImages = errors.New("no images found")

// Walk yields the images under each path, in name order, without decoding them. A path is an image,
// a folder, a zip archive, a CIFAR file, or "-" for paths from Options.Stdin, each of which is
// answered before the next is read.
//
// An error names its file, and comes with a Sample that has that Path. The walk then goes on.
func Walk(paths []string, o Options) iter.Seq2[Sample, error] {
	return func(yield func(Sample, error) bool) { newWalker(o, yield).run(paths) }
}

// Images is Walk for a caller who wants only the decoded images, as a calibration does.
func Images(paths []string, o Options) iter.Seq2[image.Image, error] {
	return func(yield func(image.Image, error) bool) {
		for sample, err := range Walk(paths, o) {
			var img image.Image
			if err == nil {
				img, err = sample.OpenContext(cmp.Or(o.Context, context.Background()))
			}
			if !yield(img, err) {
				return
			}
		}
	}
}
