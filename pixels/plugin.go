package pixels

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"image"
	"io"

	"golang.org/x/image/bmp"

	"github.com/vitshield/vitshield/internal/par"
)

// A Format is a host's own decoder for files that this package can't read, such as AVIF or HEIC. A [Decoder] holds it to
// the same limits and budget, and turns its panics into errors. When the context ends, the caller stops waiting, but the
// decode runs on and counts in the budget until it is done.
//
// The limits are only as good as DecodeConfig and BytesPerPixel.
// The functions must give the image upright, and refuse a file that shows more than one picture.
type Format struct {
	// Name is for errors, such as "AVIF".
	Name string
	// Matches recognises a file by its first [HeadBytes] bytes. It may be nil if Name is the one under which this package
	// refuses the format.
	Matches func(head []byte) bool
	// DecodeConfig returns the image's size, at little cost.
	DecodeConfig func(io.Reader) (image.Config, error)
	// Decode returns the image, which must have that size.
	Decode func(io.Reader) (image.Image, error)
	// BytesPerPixel is the most memory that Decode takes, its result included.
	BytesPerPixel int
}

func (p Format) matcher() func(head []byte) bool {
	if known := findFormat(func(f format) bool { return f.name == p.Name }); known != nil && p.Matches == nil {
		return known.matches
	}
	return p.Matches
}

func (p Format) validate() error {
	const mostBytesPerPixel = 1 << 20
	if p.matcher() == nil || p.DecodeConfig == nil || p.Decode == nil {
		return fmt.Errorf("the image format %q lacks Matches, DecodeConfig or Decode", p.Name)
	}
	if p.BytesPerPixel <= 0 || p.BytesPerPixel > mostBytesPerPixel {
		return fmt.Errorf("the image format %q must say in BytesPerPixel how much memory it takes", p.Name)
	}
	return nil
}

func (p Format) inspect(ctx context.Context, f *file) error {
	config, err := detach(ctx, f, bytes.NewReader(f.data), p.DecodeConfig)
	if err != nil {
		return err
	}
	if err := f.setSize(config.Width, config.Height); err != nil {
		return err
	}
	f.alpha = true
	f.working = f.pixels()*int64(p.BytesPerPixel) + rowWorkingBytes(f.size.X)
	return f.addStill(func(ctx context.Context, put func(strip)) error {
		img, err := detach(ctx, f, bytes.NewReader(f.data), p.Decode)
		if err != nil {
			return err
		}
		return drawImage(ctx, img, f.size, jpegPlanes, put)
	})
}

var inspectBMP = Format{DecodeConfig: bmp.DecodeConfig, Decode: bmp.Decode, BytesPerPixel: 4}.inspect

// detach runs another package's decoder, which knows no context. Its memory stays claimed for as long as it runs.
func detach[T any](ctx context.Context, f *file, r io.Reader, decode func(io.Reader) (T, error)) (T, error) {
	release := f.claim.share()
	return par.Detach(ctx, func() (_ T, err error) {
		defer release()
		defer recoverDamaged(&err)
		return decode(interruptible{ctx, r, 1 << 16})
	})
}

// drawImage draws what such a decoder returned for a frame of that size.
func drawImage(ctx context.Context, img image.Image, size image.Point, planes planeKind, put func(strip)) error {
	if err := validateWithin(img, func(width, height int) error {
		if image.Pt(width, height) != size {
			return damaged(fmt.Sprintf("it holds %dx%d pixels, where its header says %dx%d", width, height, size.X, size.Y))
		}
		return nil
	}); err != nil {
		return err
	}
	src := newSource(img)
	src.planes = planes
	src.eachRow(ctx, func(y int, row []byte) { put(strip{pix: row, width: size.X, y: y}) })
	return cmp.Or(ctx.Err(), src.err)
}
