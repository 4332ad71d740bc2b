package jpeg

import (
	"bytes"
	"context"
	"io"
	"slices"
)

// A scan is one coded pass over the image. It gives some bits of some coefficients of some components.
type scan struct {
	parts       []part
	first, last uint // coefficients, in coding order
	refines     bool // it adds one bit to those of an earlier scan
	shift       uint // the place of the lowest bit that it gives

	// A step is a unit, or a block where the scan has one component.
	across, down int // steps
	rowsPerUnit  int
	interval     int // steps between restarts

	start, size int     // of the coded data in the file
	unended     bool    // no marker follows
	coded       []byte  // from start to the end of the padding, once unstuffed
	starts      []int32 // of each interval in coded, and the end of the last

	cursor cursor // at the first row that is still to do
}

// A part is a component's share of a scan.
type part struct {
	*component
	stepWide, stepTall int // blocks
	dc, ac             *code
	dcTable, acTable   *table
}

func (s *scan) intervals() int { return ceilDiv(s.across*s.down, s.interval) }

// addScan reads a scan's header, and returns the offset of the marker after its coded data, which is at start.
func (f *File) addScan(ctx context.Context, header []byte, start int) (end int, err error) {
	if len(header) < 6 || len(header) != 4+2*int(header[0]) {
		return start, damaged("a scan's header is malformed")
	}
	if f.isComplete() {
		return start, ambiguous("a scan follows the last pixel")
	}
	s := &scan{last: 63, start: start}
	high := int8(0)
	if tail := header[len(header)-3:]; f.progressive { // some phones leave zeros here in a sequential file
		s.first, s.last = uint(tail[0]), uint(tail[1])
		high, s.shift = int8(tail[2]>>4), uint(tail[2]&15)
		s.refines = high > 0
		badDC := s.first == 0 && s.last != 0
		badAC := s.first > 0 && (s.first > s.last || s.last > 63 || header[0] != 1)
		if badDC || badAC || s.shift > 13 || s.refines && int8(s.shift) != high-1 {
			return start, damaged("a scan's header is malformed")
		}
	}
	for field := range slices.Chunk(header[1:len(header)-3], 2) {
		if err := f.addPart(s, field[0], field[1]); err != nil {
			return start, err
		}
	}
	if err := s.checkOrder(high); err != nil {
		return start, err
	}
	if len(f.scans) == MaxScans {
		return start, ErrScans
	}
	f.layOutScan(s)
	if err := s.measure(ctx, f.data); err != nil {
		return start, err
	}
	s.recordBits()
	f.colours = f.colourSpace()
	f.scans = append(f.scans, s)
	return start + s.size, nil
}

// addPart takes the first component with that id which the scan lacks: some encoders give all the same one.
func (f *File) addPart(s *scan, id, slots byte) error {
	for i := range f.components {
		c := &f.components[i]
		if c.id != id || slices.ContainsFunc(s.parts, func(p part) bool { return p.component == c }) {
			continue
		}
		p := part{component: c, stepWide: c.wide, stepTall: c.tall}
		needsDC, needsAC := s.first == 0 && !s.refines, s.last > 0
		if needsDC && slots>>4 < 4 {
			p.dc = f.codes[0][slots>>4]
		}
		if needsAC && slots&15 < 4 {
			p.ac = f.codes[1][slots&15]
		}
		if c.steps == nil {
			c.steps = f.steps[c.slot]
		}
		if needsDC && p.dc == nil || needsAC && p.ac == nil || c.steps == nil {
			return damaged("a scan needs a table that the file lacks")
		}
		s.parts = append(s.parts, p)
		return nil
	}
	return damaged("a scan names a component that the file lacks")
}

// checkOrder wants each bit of a coefficient given once, from the highest down.
func (s *scan) checkOrder(high int8) error {
	if !s.refines {
		high = unseen
	}
	for _, p := range s.parts {
		if slices.ContainsFunc(p.missing[s.first:s.last+1], func(bits int8) bool { return bits != high }) {
			return ambiguous("a scan repeats another, or is out of order")
		}
	}
	return nil
}

func (s *scan) recordBits() {
	for _, p := range s.parts {
		for k := s.first; k <= s.last; k++ {
			p.missing[k] = int8(s.shift)
		}
	}
}

func (f *File) layOutScan(s *scan) {
	s.across, s.down, s.rowsPerUnit = f.across, f.down, 1
	if p := &s.parts[0]; len(s.parts) == 1 {
		s.across, s.down, s.rowsPerUnit = ceilDiv(p.width, 8), ceilDiv(p.height, 8), p.tall
		p.stepWide, p.stepTall = 1, 1
	}
	s.interval = f.interval
	if s.interval == 0 {
		s.interval = s.across * s.down
	}
}

// measure finds the end of the coded data, and checks the restart markers on the way.
func (s *scan) measure(ctx context.Context, data []byte) error {
	at := nextMarker(ctx, data, s.start)
	for i := range s.intervals() - 1 {
		if at == len(data) || data[at] == endOfImage {
			return io.ErrUnexpectedEOF
		}
		if data[at] != firstRestart+byte(i%8) {
			return damaged("a restart marker is missing")
		}
		at = nextMarker(ctx, data, at)
	}
	s.size, s.unended = at-s.start, at == len(data)
	if !s.unended {
		s.size--
	}
	// A DC coefficient takes a bit at least, so a few bytes can't ask for the memory of a vast image.
	if s.first == 0 && s.size < s.across*s.down/8 {
		return io.ErrUnexpectedEOF
	}
	return nil
}

// prepare builds the scan's tables, and takes the markers and the zeros that follow FF out of its data, in place.
func (s *scan) prepare(ctx context.Context, data []byte) error {
	for i := range s.parts {
		p := &s.parts[i]
		if p.dc != nil {
			p.dcTable = p.dc.decoder()
		}
		if p.ac != nil {
			p.acTable = p.ac.decoder()
		}
	}
	s.coded = data[s.start : len(data)+Padding]
	s.starts = make([]int32, 1, s.intervals()+1)
	rest, size := s.coded[:s.size], 0
	for ctx.Err() == nil {
		plain, after, _ := bytes.Cut(rest, []byte{0xff})
		size += copy(s.coded[size:], plain)
		if len(after) == 0 {
			break
		}
		rest = after[1:]
		switch after[0] {
		case 0:
			s.coded[size] = 0xff
			size++
		case 0xff: // padding
			rest = after
		default:
			s.starts = append(s.starts, int32(size))
		}
	}
	s.starts = append(s.starts, int32(size))
	return ctx.Err()
}
