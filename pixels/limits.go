package pixels

import (
	"errors"
	"fmt"
)

// Limits on any image. A [Decoder] can set lower ones.
const (
	MaxFileBytes   = 1 << 30
	MaxPixels      = 250_000_000
	MaxAspectRatio = 200 // the long side over the short one
)

// DefaultMaxFrames is the longest animation that a [Decoder] reads unless it is told otherwise.
const DefaultMaxFrames = 500

// ErrTooLarge matches, through [errors.Is], the error for an image that is past any limit.
var ErrTooLarge = errors.New("the image is too large")

type limitError struct{ error }

func (limitError) Is(target error) bool { return target == ErrTooLarge }

func tooLarge(format string, args ...any) error { return limitError{fmt.Errorf(format, args...)} }

// amount rounds up, so that a need never looks smaller than it is.
func amount(bytes int64) string {
	if bytes < 1<<20 {
		return fmt.Sprintf("%d bytes", bytes)
	}
	return fmt.Sprintf("%d MiB", (bytes+1<<20-1)>>20)
}

func checkSize(width, height int) error { return checkSizeWithin(width, height, MaxPixels) }

func checkSizeWithin(width, height, maxPixels int) error {
	switch {
	case width <= 0 || height <= 0:
		return fmt.Errorf("the image is empty (%dx%d)", width, height)
	case width > maxPixels/height:
		return tooLarge("the image is too large: %dx%d is over the limit of %d pixels", width, height, maxPixels)
	case int64(max(width, height)) > MaxAspectRatio*int64(min(width, height)):
		return tooLarge("the image is too narrow: %dx%d is over the aspect ratio limit of %d to 1",
			width, height, MaxAspectRatio)
	}
	return nil
}

func (f *file) checkFileSize(size int64) error {
	if size < 0 || size > f.limits.MaxFileBytes { // an archive can claim a size that overflows
		return tooLarge("the file is over the limit of %s", amount(f.limits.MaxFileBytes))
	}
	return nil
}

// checkFrames counts each frame at the size of the whole image, since that is what gets looked at.
func (f *file) checkFrames() error {
	switch n := len(f.frames); {
	case n > f.limits.MaxFrames:
		return tooLarge("the animation is over the limit of %d frames", f.limits.MaxFrames)
	case int64(n)*f.pixels() > int64(f.limits.MaxPixels):
		return tooLarge("the animation is too large: %d frames of %dx%d are over the limit of %d pixels",
			n, f.size.X, f.size.Y, f.limits.MaxPixels)
	}
	return nil
}
