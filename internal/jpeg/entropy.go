package jpeg

import (
	"io"
	"math/bits"

	"github.com/vitshield/vitshield/internal/scanline"
)

// A cursor is a place in a scan's coded data, with what decoding carries from block to block.
type cursor struct {
	position, end uint64 // in bits; end is that of the interval
	dc            [4]int16
	ended         int // blocks still to come in a run of empty ones
}

// startsAfresh reports whether a row of units can be decoded without those above it.
func (s *scan) startsAfresh(row int) bool { return row*s.rowsPerUnit*s.across%s.interval == 0 }

// decodeRows decodes the coefficients of the rows [from, to) of units.
func (s *scan) decodeRows(c *cursor, from, to int) error {
	for y := from * s.rowsPerUnit; y < min(to*s.rowsPerUnit, s.down); y++ {
		for x := 0; x < s.across; {
			interval, within := (y*s.across+x)/s.interval, (y*s.across+x)%s.interval
			if within == 0 {
				*c = cursor{position: 8 * uint64(s.starts[interval]), end: 8 * uint64(s.starts[interval+1])}
			}
			steps := min(s.across-x, s.interval-within)
			ok := s.decodeSteps(c, x, y, steps)
			if c.position > c.end || !ok && s.unended {
				return io.ErrUnexpectedEOF
			}
			if !ok {
				return damaged("its coded data makes no sense")
			}
			x += steps
		}
	}
	return nil
}

// blockAt returns a block's index in the ring.
func (c *component) blockAt(x, y int) int { return y%(len(c.blocks)/c.stride)*c.stride + x }

// decodeSteps decodes n steps from (x, y) on. It and the methods below report false for data that no encoder writes.
func (s *scan) decodeSteps(c *cursor, x, y, n int) bool {
	if p := &s.parts[0]; s.first > 0 {
		at := p.blockAt(x, y)
		return s.decodeAC(c, p.blocks[at:at+n], p.nonzero[at:at+n])
	}
	var corners [4]int
	for i := range s.parts {
		p := &s.parts[i]
		corners[i] = p.blockAt(x*p.stepWide, y*p.stepTall)
	}
	for step := range n {
		for i := range s.parts {
			p := &s.parts[i]
			for row := range p.stepTall {
				blocks := p.blocks[corners[i]+row*p.stride+step*p.stepWide:][:p.stepWide]
				for j := range blocks {
					if c.position > c.end || !s.decodeBlock(c, p, &c.dc[i], &blocks[j]) {
						return false
					}
				}
			}
		}
	}
	return true
}

// window returns the bytes at the cursor and the position in them, which it takes out of the cursor's own.
func (s *scan) window(c *cursor) (w *window, position uint) {
	position = uint(c.position & 7)
	c.position &^= 7
	return (*window)(s.coded[c.position>>3:]), position
}

// decodeBlock decodes a block's DC coefficient, and in a sequential file the others too.
func (s *scan) decodeBlock(c *cursor, p *part, dc *int16, block *scanline.Block) bool {
	w, position := s.window(c)
	coded := w.from(position)
	if s.refines {
		block[0] |= int16(coded>>63) << s.shift
		c.position += uint64(position) + 1
		return true
	}
	word := p.dcTable.find(coded)
	*dc += word.number(coded)
	block[0] = *dc << (s.shift & 15)
	position += word.length()
	ok := word.zeros() == 0
	if ok && s.last > 0 {
		position, ok = decodeSequential(w, position, p.acTable, block)
	}
	c.position += uint64(position)
	return ok
}

// decodeSequential decodes all 63 AC coefficients. Each word is looked up in what was left of the last one's bits, so
// that the processor need not wait for the next load.
func decodeSequential(w *window, position uint, t *table, block *scanline.Block) (end uint, ok bool) {
	left := w.from(position)
	for k := uint(1); k < 64; k++ {
		word := t.find(left)
		coded := w.from(position)
		left = coded << word.length()
		position += word.length()
		value := word.number(coded)
		k += word.zeros()
		if k > 63 {
			return position, word.zeros() == endOfBlock && value == 1 || word.zeros() == 15 && value == 0
		}
		block[zigzag[k]&63] = value
	}
	return position, true
}

// decodeAC decodes a progressive scan's AC coefficients in a row of blocks.
func (s *scan) decodeAC(c *cursor, blocks []scanline.Block, nonzero []uint64) bool {
	band := uint64(2)<<s.last - uint64(1)<<s.first
	for i := range blocks {
		var ok bool
		switch {
		case c.ended > 0 && nonzero[i]&band == 0:
			c.ended--
			continue
		case c.position > c.end:
		case s.refines:
			ok = s.refineAC(c, &blocks[i], &nonzero[i], band)
		default:
			ok = s.startAC(c, &blocks[i], &nonzero[i])
		}
		if !ok {
			return false
		}
	}
	return true
}

// startAC decodes the high bits of a band of coefficients.
func (s *scan) startAC(c *cursor, block *scanline.Block, nonzero *uint64) (ok bool) {
	w, position := s.window(c)
	t, left, found := s.parts[0].acTable, w.from(position), *nonzero
	ok = true
	for k := s.first; k <= s.last; k++ {
		word := t.find(left)
		coded := w.from(position)
		left = coded << word.length()
		position += word.length()
		value := word.number(coded)
		k += word.zeros()
		if k > s.last {
			if word.zeros() == endOfBlock {
				c.ended = int(value) - 1
			} else {
				ok = word.zeros() == 15 && value == 0
			}
			break
		}
		value <<= s.shift & 15
		if value != 0 {
			block[zigzag[k&63]&63] = value
			found |= 1 << (k & 63)
		}
	}
	*nonzero = found
	c.position += uint64(position)
	return ok
}

// refineAC decodes one more bit of a band of coefficients. The words tell of those that were zero so far. After each
// word comes a bit for every other coefficient that it passed over; these are gathered, and applied together.
func (s *scan) refineAC(c *cursor, block *scanline.Block, nonzero *uint64, band uint64) bool {
	w, position := s.window(c)
	t, known := s.parts[0].acTable, *nonzero&band
	zeros, ahead := band&^known, known // the coefficients of each kind that are yet to be passed
	var corrections uint64
	for ended := c.ended > 0; !ended && zeros|ahead != 0; {
		coded := w.from(position)
		word := t.find(coded)
		position += word.length()
		value := word.number(coded)
		if word.zeros() == endOfBlock {
			c.ended = int(value)
			break
		}
		for range word.zeros() {
			zeros &= zeros - 1
		}
		place := zeros & -zeros
		zeros ^= place
		if word.zeros() == noWord || uint16(value+1) > 2 || place == 0 && value != 0 {
			return false
		}
		if value != 0 {
			block[zigzag[bits.TrailingZeros64(place)&63]&63] = value << (s.shift & 15)
			*nonzero |= place
		}
		passed := uint(bits.OnesCount64(ahead & (place - 1)))
		ahead &^= place - 1
		corrections = corrections<<(passed&63) | w.take(position, passed)
		position += passed
	}
	if c.ended > 0 {
		passed := uint(bits.OnesCount64(ahead))
		corrections = corrections<<(passed&63) | w.take(position, passed)
		position += passed
		c.ended--
	}
	c.position += uint64(position)
	correct(block, known, corrections, 1<<(s.shift&15))
	return true
}

// correct moves away from zero each of the known coefficients whose bit in corrections is set. The last has bit 0.
func correct(block *scanline.Block, known, corrections uint64, step int16) {
	corrections <<= -uint(bits.OnesCount64(known)) & 63
	for ; known != 0; known &= known - 1 {
		coefficient := &block[zigzag[bits.TrailingZeros64(known)&63]&63]
		sign := *coefficient >> 15
		*coefficient += (step&int16(int64(corrections)>>63) ^ sign) - sign
		corrections <<= 1
	}
}
