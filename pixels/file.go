package pixels

import (
	"context"
	"image"
)

// A file is an encoded image, with what its headers say.
type file struct {
	limits Decoder
	claim  *claim
	data   []byte

	size       image.Point // before it is turned upright
	exif, xmp  []byte
	alpha      bool    // it may have transparency
	background [4]byte // where the first frame leaves the image bare
	working    int64   // the bytes that drawing a frame takes
	frames     []frame
}

// An inspector reads the headers of one format, and leaves the pixels to the frames that it adds.
type inspector func(ctx context.Context, f *file) error

// A frame is the only picture of a still image, or a step of an animation.
type frame struct {
	area     image.Rectangle
	blends   bool // with what is there, where it would otherwise replace it
	disposal disposal
	// draw decodes the frame. It may call put from several threads, in any order.
	draw func(ctx context.Context, put func(strip)) error
}

// A strip is some rows of a frame, at four bytes a pixel with alpha not premultiplied.
type strip struct {
	pix   []byte
	width int // of a row in pix
	x, y  int // of the first pixel in the frame
	gap   int // the columns skipped after each pixel, in an interlaced file
}

// A disposal says what becomes of a frame's area before the next frame.
type disposal int

const (
	leaveArea disposal = iota
	clearArea
	restoreArea
)

func (f *file) pixels() int64           { return int64(f.size.X) * int64(f.size.Y) }
func (f *file) bounds() image.Rectangle { return image.Rectangle{Max: f.size} }

// setSize comes first in an inspector, so that an oversized image is called that even when only its header is there.
func (f *file) setSize(width, height int) error {
	f.size = image.Pt(width, height)
	return checkSizeWithin(width, height, f.limits.MaxPixels)
}

func (f *file) addFrame(next frame) error {
	if next.area.Empty() || !next.area.In(f.bounds()) {
		return ambiguous("a frame is empty, or lies outside the image")
	}
	if f.frames == nil {
		next.blends = false // there is nothing to blend with, and hidden colours are kept
		f.alpha = f.alpha || next.area != f.bounds()
	}
	f.frames = append(f.frames, next)
	return f.checkFrames()
}

// addStill adds the one frame of a still image.
func (f *file) addStill(draw func(context.Context, func(strip)) error) error {
	return f.addFrame(frame{area: f.bounds(), draw: draw})
}

func (f *file) decode(ctx context.Context, inspect inspector) (_ image.Image, err error) {
	defer recoverDamaged(&err)
	if err := inspect(ctx, f); err != nil {
		return nil, err
	}
	if f.frames == nil {
		return nil, errCutOff
	}
	animated := len(f.frames) > 1
	f.alpha = f.alpha || animated
	kept := f.pixels() * int64(pixelBytes(f.alpha))
	if animated {
		kept *= animationCanvases
	}
	if err := f.claim.grow(ctx, kept+f.working, forPixels); err != nil {
		return nil, err
	}
	first, err := f.firstFrame(ctx)
	if err != nil {
		return nil, err
	}
	if animated {
		f.claim.settle(0)
		return &Animation{Image: first.image(), file: f}, nil
	}
	f.claim.settle(int64(len(f.data)) + f.working)
	return first.image(), nil
}

func (f *file) firstFrame(ctx context.Context) (*canvas, error) {
	c, err := newCanvas(ctx, f.size, f.orientation(), f.alpha)
	if err != nil {
		return nil, err
	}
	if f.frames[0].area != f.bounds() {
		c.fill(ctx, f.bounds(), f.background)
	}
	return c, c.draw(ctx, f.frames[0])
}
