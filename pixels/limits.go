package pixels

import "fmt"

// Limits on an image. A file is held to them before it is decoded.
const (
	MaxFileBytes   = 1 << 30
	MaxPixels      = 250_000_000
	MaxAspectRatio = 200 // the long side over the short one
)

func checkSize(width, height int) error {
	switch {
	case width <= 0 || height <= 0:
		return fmt.Errorf("the image is empty (%dx%d)", width, height)
	case width > MaxPixels/height:
		return fmt.Errorf("the image is too large: %dx%d is over the limit of %d megapixels", width, height, MaxPixels/1_000_000)
	case int64(max(width, height)) > MaxAspectRatio*int64(min(width, height)):
		return fmt.Errorf("the image is too narrow: %dx%d is over the aspect ratio limit of %d to 1", width, height, MaxAspectRatio)
	}
	return nil
}
