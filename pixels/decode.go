package pixels

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"image"
	"io"
	"os"

	"github.com/vitshield/vitshield/internal/jpeg"
)

// A Decoder reads image files within limits. Its zero value has safe ones, which every phone's photographs are below.
// It may be copied, and used from any number of goroutines.
//
// What an image will cost is worked out from its headers. One that is past a limit is refused with [ErrTooLarge] before
// its pixels are touched. Any other waits until the [Budget] has room for it.
type Decoder struct {
	// MaxPixels limits width times height, summed over an animation's frames. Zero means [MaxPixels], the most allowed.
	MaxPixels int
	// MaxFileBytes limits a file's size. Zero means [MaxFileBytes], the most allowed.
	MaxFileBytes int64
	// MaxFrames limits an animation's length. Zero means [DefaultMaxFrames].
	MaxFrames int
	// Budget is the memory for decoding. Nil means one of [DefaultBudget] bytes that the whole process shares.
	Budget *Budget
	// Formats are further decoders, for files that this package can't read.
	Formats []Format
}

// Validate returns an error if a limit is out of range, or a format is incomplete.
func (d Decoder) Validate() error {
	switch {
	case d.MaxPixels < 0 || d.MaxPixels > MaxPixels:
		return fmt.Errorf("a limit of %d pixels is not between 1 and %d", d.MaxPixels, MaxPixels)
	case d.MaxFileBytes < 0 || d.MaxFileBytes > MaxFileBytes:
		return fmt.Errorf("a limit of %d bytes a file is not between 1 and %d", d.MaxFileBytes, MaxFileBytes)
	case d.MaxFrames < 0:
		return fmt.Errorf("a limit of %d frames is negative", d.MaxFrames)
	case d.Budget != nil && d.Budget.size <= 0:
		return errors.New("the memory budget for images is not positive")
	}
	for _, f := range d.Formats {
		if err := f.validate(); err != nil {
			return err
		}
	}
	return nil
}

// Open reads an image file as the zero [Decoder] does.
func Open(path string) (image.Image, error) { return Decoder{}.Open(context.Background(), path) }

// Decode reads an image as the zero [Decoder] does.
func Decode(r io.Reader) (image.Image, error) { return Decoder{}.Decode(context.Background(), r) }

// Open reads an image file as [Decoder.Decode] does. Its errors name the file.
func (d Decoder) Open(ctx context.Context, path string) (image.Image, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	img, err := d.Decode(ctx, f)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return img, nil
}

// Decode reads a JPEG, PNG, GIF, WebP, BMP or TIFF image, whichever its content says, and returns it upright, with 8 bits
// a sample. A file of several frames gives an [*Animation], and one that may have transparency an [*image.NRGBA].
// Others give a type that takes three bytes a pixel; [ToRGBA] converts it.
//
// It returns soon after ctx ends, though it can't interrupt a Read that blocks. Once it returns, the image no longer
// counts in the budget.
func (d Decoder) Decode(ctx context.Context, r io.Reader) (image.Image, error) {
	img, release, err := d.decode(ctx, r, false)
	release()
	return img, err
}

// Hold is Decode for a caller with many images in progress, such as a service: the image counts in the budget until
// release is called. Release is never nil, and may be called twice. A goroutine that holds an image may Decode another,
// but must not Hold it, since it could wait for itself.
func (d Decoder) Hold(ctx context.Context, r io.Reader) (img image.Image, release func(), err error) {
	return d.decode(ctx, r, true)
}

func (d Decoder) decode(ctx context.Context, r io.Reader, hold bool) (img image.Image, release func(), err error) {
	if err := d.Validate(); err != nil {
		return nil, func() {}, err
	}
	d.MaxPixels = cmp.Or(d.MaxPixels, MaxPixels)
	d.MaxFileBytes = cmp.Or(d.MaxFileBytes, MaxFileBytes)
	d.MaxFrames = cmp.Or(d.MaxFrames, DefaultMaxFrames)
	f := &file{limits: d, claim: cmp.Or(d.Budget, sharedBudget).newClaim(hold)}
	release = f.claim.share()
	defer func() {
		if img == nil { // after a panic in r too
			release()
		}
	}()
	format, err := f.read(ctx, r)
	if err != nil {
		return nil, release, err
	}
	img, err = f.decode(ctx, format.inspect)
	if err != nil {
		return nil, release, cmp.Or(ctx.Err(), fmt.Errorf("can't read this %s image: %w", format.name, inOurWords(err)))
	}
	return img, release, nil
}

var (
	errCutOff = errors.New("the file is cut off")
	errPanic  = errors.New("the file is damaged, and broke its decoder")
	errPages  = errors.New("the file has several pages or pictures, and the first can't speak for the rest: " +
		"save each as an image of its own")
)

func damaged(what string) error   { return errors.New("the file is damaged: " + what) }
func ambiguous(what string) error { return fmt.Errorf("%w: %s", jpeg.ErrAmbiguous, what) }

// recoverDamaged, when deferred, turns a decoder's panic into that file's error.
func recoverDamaged(err *error) {
	if r := recover(); r != nil {
		*err = fmt.Errorf("%w: %v", errPanic, r)
	}
}

// inOurWords gives the decoders one way of saying that they ran out of bytes.
func inOurWords(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errCutOff
	}
	return err
}
