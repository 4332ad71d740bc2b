package pixels

import (
	"context"
	"encoding/binary"
	"hash/crc32"
	"image"
	"math"
	"slices"
)

const pngSignature = "\x89PNG\r\n\x1a\n"

// A chunk is a part of a PNG file.
type chunk struct {
	kind  string
	body  []byte
	whole []byte // from its length to its checksum, or to the end of a file that is cut off
}

const chunkHeadBytes, checksumBytes = 8, 4

// nextChunk returns a chunk without a kind at the end of data.
func nextChunk(data []byte) (c chunk, rest []byte) {
	if len(data) < chunkHeadBytes {
		return chunk{}, nil
	}
	size := uint64(len(data))
	end := min(chunkHeadBytes+uint64(binary.BigEndian.Uint32(data)), size)
	c = chunk{kind: string(data[4:chunkHeadBytes]), body: data[chunkHeadBytes:end]}
	c.whole = data[:min(end+checksumBytes, size)]
	return c, data[len(c.whole):]
}

// check is for the chunks that shape the picture. A wrong checksum on any other changes no pixel.
func (c chunk) check(leastBytes int) error {
	covered, stored := c.whole[4:chunkHeadBytes+len(c.body)], c.whole[chunkHeadBytes+len(c.body):]
	if len(stored) < checksumBytes {
		return errCutOff
	}
	if len(c.body) < leastBytes || crc32.ChecksumIEEE(covered) != binary.BigEndian.Uint32(stored) {
		return damaged("its " + c.kind + " chunk is corrupt")
	}
	return nil
}

// A pngFile is what the chunks so far have said.
type pngFile struct {
	*file
	layout     layout
	indexed    bool
	interlaced bool
	seen       []string // of the kinds that may come only once
	metadata   pngMetadata
	control    *frame // of a frame whose data is still to come
	sequence   uint32 // the number that the next chunk of an animation must have
}

func inspectPNG(ctx context.Context, f *file) error {
	signature, rest, err := take(f.data, uint64(len(pngSignature)))
	if err != nil {
		return err
	}
	if string(signature) != pngSignature {
		return damaged("its signature is corrupt, as after a transfer in text mode")
	}
	p := &pngFile{file: f}
	for previous := ""; ctx.Err() == nil; {
		c, after := nextChunk(rest)
		if c.kind == "" || c.kind == "IEND" {
			break
		}
		if err := p.add(c, previous, rest); err != nil {
			return err
		}
		previous, rest = c.kind, after
	}
	if p.control != nil {
		return errCutOff
	}
	f.exif, f.xmp = p.metadata.read()
	return ctx.Err()
}

// add takes in a chunk, which comes after one of the previous kind and is the first in data.
func (p *pngFile) add(c chunk, previous string, data []byte) error {
	if previous == "" && c.kind != "IHDR" {
		return damaged("it doesn't start with a header")
	}
	switch c.kind {
	case "IHDR", "PLTE", "tRNS":
		return p.addColours(c)
	case "IDAT":
		if previous == c.kind {
			return nil
		}
		return p.addDefaultImage(data)
	case "fcTL":
		return p.addControl(c)
	case "fdAT":
		return p.addFrameData(c, data)
	case "eXIf", "tEXt", "zTXt", "iTXt":
		if len(p.frames) <= 1 && (p.frames == nil || p.control == nil) { // Pillow reads no further than the first frame
			p.metadata.add(c)
		}
	}
	return nil
}

func (p *pngFile) addColours(c chunk) error {
	if c.kind == "PLTE" && !p.indexed || c.kind == "tRNS" && p.layout.alpha {
		return nil // a suggestion, and a leftover
	}
	early := c.kind == "PLTE" && slices.Contains(p.seen, "tRNS")
	if p.frames != nil || early || slices.Contains(p.seen, c.kind) {
		return ambiguous("its " + c.kind + " chunk is repeated or out of place")
	}
	p.seen = append(p.seen, c.kind)
	switch c.kind {
	case "IHDR":
		return p.setHeader(c)
	case "PLTE":
		p.layout.setPalette(c.body)
		return c.check(3)
	}
	return p.setTransparency(c)
}

// pngInteger reads four bytes, limited so that the sum of two fits any int.
func pngInteger(b []byte) int { return int(min(binary.BigEndian.Uint32(b), math.MaxInt32/2)) }

func (p *pngFile) setHeader(c chunk) error {
	const indexed, hasColour, hasAlpha = 1, 2, 4 // bits of the colour type
	if err := c.check(13); err != nil {
		return err
	}
	if err := p.setSize(pngInteger(c.body), pngInteger(c.body[4:])); err != nil {
		return err
	}
	bits, kind := c.body[8], c.body[9]
	depths := map[byte][]byte{0: {1, 2, 4, 8, 16}, 2: {8, 16}, 3: {1, 2, 4, 8}, 4: {8, 16}, 6: {8, 16}}
	if !slices.Contains(depths[kind], bits) || c.body[10] != 0 || c.body[11] != 0 || c.body[12] > 1 {
		return damaged("its header names an unknown encoding")
	}
	p.indexed, p.interlaced = kind&indexed != 0, c.body[12] == 1
	l := &p.layout
	l.bits, l.colours, l.alpha = int(bits), 1, kind&hasAlpha != 0
	if kind&hasColour != 0 && !p.indexed {
		l.colours = 3
	}
	l.samples = l.colours + int(kind/hasAlpha)
	l.setGrey(false)
	p.alpha, p.working = l.alpha, rowWorkingBytes(p.size.X)
	return nil
}

func (p *pngFile) setTransparency(c chunk) error {
	l := &p.layout
	p.alpha = true
	if p.indexed {
		for i, alpha := range c.body[:min(len(c.body), len(l.palette))] {
			l.palette[i][3] = alpha
		}
		return c.check(0)
	}
	if err := c.check(2 * l.colours); err != nil {
		return err
	}
	switch key := c.body; {
	case l.bits == 16:
		l.clearKey = key[:2*l.colours]
	case l.colours == 3:
		l.clearKey = []byte{key[1], key[3], key[5]}
	default:
		l.palette[key[1]&byte(1<<l.bits-1)][3] = 0
	}
	return nil
}

func (p *pngFile) addDefaultImage(data []byte) error {
	switch {
	case p.frames != nil:
		return ambiguous("its pixels come in two runs of chunks")
	case p.indexed && !slices.Contains(p.seen, "PLTE"):
		return damaged("it has no palette")
	case p.control == nil: // the animation, if there is one, starts without it
		p.control = &frame{area: p.bounds(), disposal: clearArea}
	case p.control.area != p.bounds():
		return ambiguous("its first frame doesn't cover the image")
	}
	return p.addControlled("IDAT", data)
}

func (p *pngFile) addControl(c chunk) error {
	if err := c.check(26); err != nil {
		return err
	}
	if !p.isNext(c) || p.control != nil || c.body[24] > byte(restoreArea) || c.body[25] > 1 {
		return ambiguous("a frame is malformed or out of order")
	}
	size := image.Pt(pngInteger(c.body[4:]), pngInteger(c.body[8:]))
	corner := image.Pt(pngInteger(c.body[12:]), pngInteger(c.body[16:]))
	area := image.Rectangle{Min: corner, Max: corner.Add(size)}
	p.control = &frame{area: area, disposal: disposal(c.body[24]), blends: c.body[25] == 1}
	return nil
}

func (p *pngFile) addFrameData(c chunk, data []byte) error {
	switch {
	case len(c.body) < sequenceBytes:
		return errCutOff
	case !p.isNext(c) || p.frames == nil || p.control == nil && len(p.frames) == 1:
		return ambiguous("a frame is malformed or out of order")
	case p.control == nil: // more of the last frame
		return nil
	}
	return p.addControlled(c.kind, data)
}

const sequenceBytes = 4

func (p *pngFile) isNext(c chunk) bool {
	p.sequence++
	return binary.BigEndian.Uint32(c.body) == p.sequence-1
}

// addControlled adds the frame that was announced, whose pixels are in the chunks of that kind with which data starts.
func (p *pngFile) addControlled(kind string, data []byte) error {
	next := *p.control
	p.control = nil
	next.draw = func(ctx context.Context, put func(strip)) error {
		return p.drawRows(ctx, &chunkReader{ctx: ctx, kind: kind, rest: data}, next.area.Size(), put)
	}
	return p.addFrame(next)
}
