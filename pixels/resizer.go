package pixels

import (
	"cmp"
	"context"
	"fmt"
	"image"
	"image/color"

	"github.com/vitshield/vitshield/internal/par"
)

// A Resizer holds the working memory of [Preprocess.Apply] for reuse. Its zero value is ready. It serves one goroutine at a time.
type Resizer struct {
	team  par.Team
	seats []seat

	// The resize in progress.
	ctx          context.Context
	src          source
	floats       *Image // the source, when it is not to be rounded
	dst          Image
	across, down axis
	pass         func(r *Resizer, s *seat, y int)
	rows         int

	// The source's rows at their new width.
	narrowed       []byte
	narrowedFloats Image
}

// A seat is one thread's working memory.
type seat struct {
	rowBuffer
	sums        []int32
	mixed, done []byte
}

// Apply writes the resized and cropped img to dst, which holds p.Height*p.Width*3 values. Once warm it allocates nothing,
// unless img is of a type of the caller's own, or is laid on white.
//
// The result equals Pillow's to the bit, as does that of an [*Image] whose values are all exactly v/255. Any other
// *Image is resized without rounding.
func (r *Resizer) Apply(dst []float32, p Preprocess, img image.Image) error {
	return r.ApplyContext(context.Background(), dst, p, img)
}

// ApplyContext is Apply that stops when ctx ends.
func (r *Resizer) ApplyContext(ctx context.Context, dst []float32, p Preprocess, img image.Image) error {
	size, crop, err := p.layoutOf(img)
	if err != nil {
		return err
	}
	if want := 3 * p.Width * p.Height; len(dst) != want {
		return fmt.Errorf("a %dx%d input needs room for %d values, not %d", p.Width, p.Height, want, len(dst))
	}
	return r.resample(ctx, Image{Pix: dst, Width: p.Width, Height: p.Height}, p, img, size, crop)
}

func (r *Resizer) resample(
	ctx context.Context, dst Image, p Preprocess, img image.Image, size image.Point, crop image.Rectangle,
) error {
	defer func() { r.ctx, r.src.img, r.floats, r.dst = nil, nil, nil, Image{} }() // an idle Resizer keeps nothing alive
	if p.OnWhite {
		img = OnBackground(img, color.White)
	}
	in := img.Bounds().Size()
	r.ctx, r.dst = ctx, dst
	r.src.set(img)
	r.across.plan(span{p.Filter, in.X, size.X, crop.Min.X, crop.Max.X})
	r.down.plan(span{p.Filter, in.Y, size.Y, crop.Min.Y, crop.Max.Y})
	rows := r.down.end - r.down.first
	r.prepareSeats()

	switch m, ok := img.(*Image); {
	case ok && !m.isEightBit(ctx):
		r.floats = m
		r.narrowedFloats = Image{Pix: resized(r.narrowedFloats.Pix, 3*dst.Width*rows), Width: dst.Width, Height: rows}
		r.run(rows, (*Resizer).narrowFloats)
		r.run(dst.Height, (*Resizer).mixFloats)
	case heightFirst(in, size):
		r.run(dst.Height, (*Resizer).mixThenNarrow)
	default:
		r.narrowed = resized(r.narrowed, 4*dst.Width*rows)
		r.run(rows, (*Resizer).narrow)
		r.run(dst.Height, (*Resizer).mixNarrowed)
	}
	return cmp.Or(ctx.Err(), r.src.err)
}

// heightFirst is Pillow's choice of the first pass. It shows in the result, because each pass rounds to 8 bits.
func heightFirst(in, out image.Point) bool {
	return in.Y-out.Y > max(0, 2*(in.X-out.X))
}

// prepareSeats sizes every seat, so that which threads happen to help has no bearing on allocation.
func (r *Resizer) prepareSeats() {
	r.team.Resize()
	r.seats = resized(r.seats, r.team.Size())
	width := max(r.across.end-r.across.first, r.dst.Width)
	for i := range r.seats {
		s := &r.seats[i]
		s.reserve(width)
		s.sums, s.mixed, s.done = resized(s.sums, 4*width), resized(s.mixed, 4*width), resized(s.done, 4*r.dst.Width)
	}
}

// run calls pass for rows 0 to rows-1.
func (r *Resizer) run(rows int, pass func(r *Resizer, s *seat, y int)) {
	r.pass, r.rows = pass, rows
	r.src.doBands(&r.team, rows, (*resizeJob)(r))
}

// resizeJob keeps the method that par needs out of Resizer's own.
type resizeJob Resizer

func (j *resizeJob) Run(seat, band int) {
	for y := band * bandRows; y < min((band+1)*bandRows, j.rows) && j.ctx.Err() == nil; y++ {
		j.pass((*Resizer)(j), &j.seats[seat], y)
	}
}

// sourceRow returns the part that the crop needs of the y-th row that it needs.
func (r *Resizer) sourceRow(s *seat, y int) []byte {
	return r.src.row(&s.rowBuffer, r.down.first+y, r.across.first, r.across.end)
}

func (r *Resizer) narrowedRow(_ *seat, y int) []byte {
	return r.narrowed[4*r.dst.Width*y:][:4*r.dst.Width]
}

func (r *Resizer) narrow(s *seat, y int) { r.across.convolve(r.narrowedRow(s, y), r.sourceRow(s, y)) }

func (r *Resizer) mixNarrowed(s *seat, y int) {
	toFloats(r.dst.row(y), r.mix(s, y, (*Resizer).narrowedRow))
}

func (r *Resizer) mixThenNarrow(s *seat, y int) {
	r.across.convolve(s.done, r.mix(s, y, (*Resizer).sourceRow))
	toFloats(r.dst.row(y), s.done)
}

// mix returns output row y of the vertical pass over the rows that input gives.
func (r *Resizer) mix(s *seat, y int, input func(r *Resizer, s *seat, y int) []byte) []byte {
	if r.down.Stride == 1 {
		return input(r, s, r.down.Start[y])
	}
	var sums []int32
	for j, weight := range r.down.fixed[y*r.down.Stride:][:r.down.Count[y]] {
		row := input(r, s, r.down.Start[y]+j)
		if j == 0 {
			sums = s.sums[:len(row)]
			clear(sums)
		}
		if r.ctx.Err() != nil { // one row of the result can take thousands of the source's
			break
		}
		addRow(sums, row, weight)
	}
	roundSums(s.mixed[:len(sums)], sums)
	return s.mixed[:len(sums)]
}

func (r *Resizer) narrowFloats(_ *seat, y int) {
	a := &r.across
	dst, src := r.narrowedFloats.row(y), r.floats.row(r.down.first + y)[3*a.first:]
	for x, start := range a.Start {
		var red, green, blue float32
		for j, w := range a.Weights[x*a.Stride:][:a.Count[x]] {
			p := src[3*(start+j):][:3]
			red, green, blue = red+w*p[0], green+w*p[1], blue+w*p[2]
		}
		dst[3*x], dst[3*x+1], dst[3*x+2] = clampUnit(red), clampUnit(green), clampUnit(blue)
	}
}

func (r *Resizer) mixFloats(_ *seat, y int) {
	dst := r.dst.row(y)
	clear(dst)
	for j, w := range r.down.Weights[y*r.down.Stride:][:r.down.Count[y]] {
		for i, v := range r.narrowedFloats.row(r.down.Start[y] + j)[:len(dst)] {
			dst[i] += w * v
		}
	}
	for i, v := range dst {
		dst[i] = clampUnit(v)
	}
}

// ApplyContext is [Preprocess.Apply] that stops when ctx ends.
func (p Preprocess) ApplyContext(ctx context.Context, img image.Image) (*Image, error) {
	size, crop, err := p.layoutOf(img)
	if err != nil {
		return nil, err
	}
	return p.resample(ctx, img, size, crop)
}

// ResizeContext is [Preprocess.Resize] that stops when ctx ends.
func (p Preprocess) ResizeContext(ctx context.Context, img image.Image) (*Image, error) {
	size, _, err := p.layoutOf(img)
	if err != nil {
		return nil, err
	}
	return p.resample(ctx, img, size, image.Rectangle{Max: size})
}

func (p Preprocess) resample(ctx context.Context, img image.Image, size image.Point, crop image.Rectangle) (*Image, error) {
	m := &Image{Pix: make([]float32, 3*crop.Dx()*crop.Dy()), Width: crop.Dx(), Height: crop.Dy()}
	if err := new(Resizer).resample(ctx, *m, p, img, size, crop); err != nil {
		return nil, err
	}
	return m, nil
}
