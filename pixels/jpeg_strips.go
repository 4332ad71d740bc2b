package pixels

import (
	"bytes"
	"encoding/binary"
	"image"
	"image/jpeg"
	"slices"

	"github.com/vitshield/vitshield/internal/par"
)

// A jpegLayout says where a file of one baseline scan can be cut. Cameras write restart markers, after each of which decoding
// starts afresh, so the rows between two of them and a copy of the header make a JPEG file of their own.
type jpegLayout struct {
	data     []byte
	frame    int   // offset of the baseline frame header's body
	interval int   // coded units between restart markers
	starts   []int // offset of each interval's coded data, then the one past the end marker
}

// maxIntervals bounds the memory that a file of nothing but markers can take.
const maxIntervals = 1 << 20

// A strip is a run of intervals that covers whole rows.
type strip struct{ from, to, top, bottom int }

// strips returns nil unless the markers are just those that the header implies. The decoder must have accepted the header.
func (l *jpegLayout) strips() []strip {
	const (
		stripPixels = 1 << 16
		maxStrips   = 32
		frameBytes  = 15 // with three components
	)
	if l.frame == 0 || l.interval == 0 || l.data[l.frame+5] != 3 {
		return nil
	}
	frame := l.data[l.frame:][:frameBytes]
	height, width := int(binary.BigEndian.Uint16(frame[1:])), int(binary.BigEndian.Uint16(frame[3:]))
	unitWidth, unitHeight := 8*int(frame[7]>>4), 8*int(frame[7]&15)
	across, down := (width+unitWidth-1)/unitWidth, (height+unitHeight-1)/unitHeight
	intervals := len(l.starts) - 1
	if intervals != (across*down+l.interval-1)/l.interval {
		return nil
	}
	var strips []strip
	var s strip
	for i := 1; i < intervals; i++ {
		if l.data[l.starts[i]-1] != restartMarker(i-1) {
			return nil
		}
		if y := i * l.interval / across * unitHeight; i*l.interval%across == 0 && y-s.top >= max(stripPixels/width, height/maxStrips) {
			strips = append(strips, strip{s.from, i, s.top, y})
			s = strip{from: i, top: y}
		}
	}
	return append(strips, strip{s.from, intervals, s.top, height})
}

func restartMarker(n int) byte { return markerRST0 + byte(n%8) }

// cut returns a strip as a file.
func (l *jpegLayout) cut(s strip) []byte {
	data := slices.Concat(l.data[:l.starts[0]], l.data[l.starts[s.from]:l.starts[s.to]])
	binary.BigEndian.PutUint16(data[l.frame+1:], uint16(s.bottom-s.top))
	for i, start := range l.starts[s.from+1 : s.to] {
		data[l.starts[0]+start-l.starts[s.from]-1] = restartMarker(i)
	}
	data[len(data)-1] = markerEOI
	return data
}

// decode decodes the strips in parallel. It returns nil when that is no gain or doesn't work: the whole file then goes to
// the decoder, which also has the last word on damage.
func (l *jpegLayout) decode() *image.YCbCr {
	const maxHeaderBytes = 1 << 21 // each strip has a copy
	var team par.Team
	strips := l.strips()
	if len(strips) < 2 || team.Size() == 1 || l.starts[0] > maxHeaderBytes {
		return nil
	}
	parts := make([]*image.YCbCr, len(strips))
	team.Do(len(strips), par.Func(func(_, i int) {
		if img, err := jpeg.Decode(bytes.NewReader(l.cut(strips[i]))); err == nil {
			parts[i], _ = img.(*image.YCbCr)
		}
	}))
	if slices.Contains(parts, nil) {
		return nil
	}
	whole := image.NewYCbCr(image.Rect(0, 0, parts[0].Rect.Dx(), strips[len(strips)-1].bottom), parts[0].SubsampleRatio)
	team.Do(len(strips), par.Func(func(_, i int) {
		part, top := parts[i], strips[i].top
		for y := range part.Rect.Dy() {
			copy(whole.Y[whole.YOffset(0, top+y):][:whole.YStride], part.Y[part.YOffset(0, y):])
			copy(whole.Cb[whole.COffset(0, top+y):][:whole.CStride], part.Cb[part.COffset(0, y):])
			copy(whole.Cr[whole.COffset(0, top+y):][:whole.CStride], part.Cr[part.COffset(0, y):])
		}
	}))
	return whole
}
