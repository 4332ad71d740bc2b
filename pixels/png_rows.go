package pixels

import (
	"context"
	"errors"
	"image"
	"io"

	"github.com/klauspost/compress/zlib"
)

// A chunkReader joins the bodies of a run of chunks of one kind.
type chunkReader struct {
	ctx        context.Context
	kind       string
	body, rest []byte
}

func (r *chunkReader) Read(p []byte) (int, error) {
	for len(r.body) == 0 && r.ctx.Err() == nil {
		c, rest := nextChunk(r.rest)
		if c.kind != r.kind {
			return 0, io.EOF
		}
		r.body, r.rest = c.body, rest
		if c.kind == "fdAT" {
			r.body = r.body[sequenceBytes:]
		}
	}
	n := copy(p, r.body)
	r.body = r.body[n:]
	return n, r.ctx.Err()
}

// A pass is the pixels that an interlaced file stores together: those from (x, y) on, at these steps.
type pass struct{ x, y, xStep, yStep int }

var (
	onePass    = []pass{{0, 0, 1, 1}}
	adamPasses = []pass{{0, 0, 8, 8}, {4, 0, 8, 8}, {0, 4, 4, 8}, {2, 0, 4, 4}, {0, 2, 2, 4}, {1, 0, 2, 2}, {0, 1, 1, 2}}
)

func (p *pngFile) drawRows(ctx context.Context, compressed io.Reader, size image.Point, put func(strip)) error {
	r, err := zlib.NewReader(compressed)
	if err != nil {
		return err
	}
	passes := onePass
	if p.interlaced {
		passes = adamPasses
	}
	for _, pass := range passes {
		width := (size.X - pass.x + pass.xStep - 1) / pass.xStep
		row, above := make([]byte, 1+p.layout.rowBytes(width)), make([]byte, 1+p.layout.rowBytes(width))
		out := strip{pix: make([]byte, 4*width), width: width, x: pass.x, gap: pass.xStep - 1}
		for out.y = pass.y; out.y < size.Y && width > 0 && ctx.Err() == nil; out.y += pass.yStep {
			if _, err := io.ReadFull(r, row); err != nil {
				return err
			}
			if err := unfilter(row[0], row[1:], above[1:], p.layout.rowBytes(1)); err != nil {
				return err
			}
			p.layout.unpack(out.pix, row[1:])
			put(out)
			row, above = above, row
		}
	}
	// Spare rows, or a missing end, change no pixel. A wrong checksum says that some have changed.
	if _, err := r.Read(make([]byte, 1)); errors.Is(err, zlib.ErrChecksum) {
		return damaged("its pixels fail their checksum")
	}
	return nil
}

// unfilter adds to each byte its prediction from the pixels to its left and above it, which take size bytes.
func unfilter(filter byte, row, above []byte, size int) error {
	const none, left, up, average, paeth = 0, 1, 2, 3, 4
	above = above[:len(row)]
	switch filter {
	case none:
	case left:
		addLeft(row, size)
	case up:
		for i, v := range above {
			row[i] += v
		}
	case average:
		for i := range size {
			row[i] += above[i] / 2
		}
		for i := size; i < len(row); i++ {
			row[i] += byte((uint(row[i-size]) + uint(above[i])) / 2)
		}
	case paeth:
		addNearest(row, above, size)
	default:
		return damaged("a row names an unknown filter")
	}
	return nil
}

func addLeft(row []byte, size int) {
	for i := size; i < len(row); i++ {
		row[i] += row[i-size]
	}
}

// addNearest predicts whichever of three neighbours is nearest to left + up - corner. It is written without branches,
// which a photograph would make unpredictable.
func addNearest(row, above []byte, size int) {
	for i := range size {
		row[i] += above[i]
	}
	lefts, ups, rest := row[:len(row)-size], above[size:len(row)], row[size:]
	for i, v := range lefts {
		left, up, corner := int32(v), int32(ups[i]), int32(above[i])
		fromLeft, fromUp, fromCorner := abs(up-corner), abs(left-corner), abs(left+up-2*corner)
		nearest := left ^ (left^up)&((fromUp-fromLeft)>>31)
		nearest ^= (nearest ^ corner) & ((fromCorner - min(fromLeft, fromUp)) >> 31)
		rest[i] += byte(nearest)
	}
}

func abs(v int32) int32 { return v ^ v>>31 - v>>31 }
