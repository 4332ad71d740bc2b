package pixels

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"image"
	"iter"
)

// An Animation is a GIF, PNG or WebP file of several frames, which [Frames] yields. As an image it shows the first. That
// can't speak for the rest, so [Validate], and whatever resizes or copies an image, refuses an Animation.
type Animation struct {
	image.Image // the first frame
	file        *file
}

// animationCanvases counts the first frame, the frame being shown, and one to go back to.
const animationCanvases = 3

var errAnimation = errors.New("the image is an animation of several frames, and the first can't speak for the rest: " +
	"save each as an image of its own")

// Len returns the number of frames, repeated ones included.
func (a *Animation) Len() int {
	if a == nil || a.file == nil {
		return 0
	}
	return len(a.file.frames)
}

// A Frame is a picture that an image shows.
type Frame struct {
	Index int // among all the frames, from 0
	Image image.Image
}

// Frames yields each distinct picture that img shows: a still image itself, or the frames of an [*Animation], laid over
// each other as a browser does it, with their transparency. A PNG's default image comes first even if it is no part of
// the animation, since viewers that don't animate show it.
//
// Frames are decoded as they are asked for, so a damaged one gives its error only then, and ends the loop. Each
// overwrites the last: copy one to keep it.
func Frames(ctx context.Context, img image.Image) iter.Seq2[Frame, error] {
	return func(yield func(Frame, error) bool) {
		a, _ := img.(*Animation)
		if a.Len() == 0 {
			yield(Frame{Image: img}, Validate(img))
			return
		}
		p := player{file: a.file}
		// The seed is secret, so nobody can make a frame that is skipped as a copy of another.
		seed, seen := maphash.MakeSeed(), map[uint64]bool{}
		for i := range a.Len() {
			if err := p.show(ctx, i); err != nil {
				yield(Frame{Index: i}, fmt.Errorf("frame %d: %w", i, inOurWords(err)))
				return
			}
			sum := maphash.Bytes(seed, p.canvas.pix)
			if !seen[sum] && !yield(Frame{i, p.canvas.image()}, nil) {
				return
			}
			seen[sum] = true
		}
	}
}

// A player holds what an animation shows.
type player struct {
	*file
	canvas *canvas
	before []byte // the canvas under a frame that is to be taken back
}

// show moves on to frame i from the one before it.
func (p *player) show(ctx context.Context, i int) (err error) {
	defer recoverDamaged(&err)
	if i == 0 {
		p.canvas, err = p.firstFrame(ctx)
		return err
	}
	switch last := p.frames[i-1]; {
	case last.disposal == restoreArea && i > 1:
		copy(p.canvas.pix, p.before)
	case last.disposal != leaveArea:
		p.canvas.fill(ctx, last.area, [4]byte{})
	}
	if p.frames[i].disposal == restoreArea {
		p.before = append(p.before[:0], p.canvas.pix...)
	}
	return p.canvas.draw(ctx, p.frames[i])
}
