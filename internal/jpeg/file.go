// Package jpeg decodes sequential and progressive JPEG files to the very pixels that libjpeg-turbo gives Pillow. It
// refuses a file that decoders show differently, where libjpeg would warn and guess.
//
// Each scan is a stream of its own, so all of them are decoded together, a band of rows at a time. No coefficients are
// kept for the whole image, and a progressive file takes no more memory than a sequential one.
package jpeg

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
)

// Markers.
const (
	baseline, extended, progressive = 0xc0, 0xc1, 0xc2
	defineHuffman                   = 0xc4
	firstRestart, lastRestart       = 0xd0, 0xd7
	startOfImage, endOfImage        = 0xd8, 0xd9
	startOfScan                     = 0xda
	defineSteps                     = 0xdb
	defineInterval                  = 0xdd
	appJFIF, appAdobe, lastApp      = 0xe0, 0xee, 0xef
	temporary, lineCount, comment   = 0x01, 0xdc, 0xfe
)

// MaxScans bounds the time, since each scan, however short, costs a pass over the image. Encoders write about ten.
const MaxScans = 100

var (
	// ErrAmbiguous is the error for a file whose picture depends on the decoder.
	ErrAmbiguous = errors.New("decoders disagree on what this file shows")
	// ErrScans is the error for a file with more than MaxScans scans.
	ErrScans = fmt.Errorf("over the limit of %d scans", MaxScans)
)

func damaged(what string) error   { return errors.New("the file is damaged: " + what) }
func ambiguous(what string) error { return fmt.Errorf("%w: %s", ErrAmbiguous, what) }

// A File is a JPEG file whose headers have been read.
type File struct {
	Width, Height int

	data          []byte
	progressive   bool
	components    []component
	wide, tall    int // the blocks in a unit, which is the least area in which every component has whole blocks
	across, down  int // the units in the image
	scans         []*scan
	colours       colourSpace
	jfif, adobe   bool
	adobeEncoding byte

	// What is in force at the point that Parse has reached.
	steps    [4]*[64]int32
	codes    [2][4]*code // DC, then AC
	interval int
}

// Parse reads a file's structure without decoding it. It shows metadata each application segment ahead of the pixels,
// with the offset of its body. Beside an error it returns the size, if it came that far.
// A file that is cut off gives [io.ErrUnexpectedEOF].
func Parse(ctx context.Context, data []byte, metadata func(marker byte, body []byte, offset int)) (*File, error) {
	f := &File{data: data, codes: standardCodes()}
	for at := 2; ; {
		marker, body, end, err := nextSegment(ctx, data, at)
		at = end
		switch {
		case ctx.Err() != nil:
			return f, ctx.Err()
		case (err != nil || marker == startOfImage) && f.isComplete():
			return f, nil // some phones put data of their own in place of the end marker
		case err != nil:
			return f, err
		case marker == endOfImage:
			return f, f.checkDetail()
		case marker == startOfScan:
			at, err = f.addScan(ctx, body, end)
		case marker >= appJFIF && marker <= lastApp:
			if f.scans == nil {
				metadata(marker, body, end-len(body))
			}
			err = f.readColourMarker(marker, body)
		default:
			err = f.readTables(marker, body)
		}
		// Junk after the last pixel is forgiven. The walk goes on, since another decoder may draw what lies behind it.
		if err != nil && (!f.isComplete() || errors.Is(err, ErrAmbiguous)) {
			return f, cmp.Or(ctx.Err(), err)
		}
	}
}

// nextMarker skips coded data and padding from data[at], and returns the offset of a marker's second byte, or len(data).
func nextMarker(ctx context.Context, data []byte, at int) int {
	for ctx.Err() == nil {
		i := bytes.IndexByte(data[at:], 0xff)
		if i < 0 {
			break
		}
		at += i + 1
		if at == len(data) || data[at] != 0 && data[at] != 0xff {
			return at
		}
	}
	return len(data)
}

func isRestart(marker byte) bool { return marker >= firstRestart && marker <= lastRestart }

// nextSegment returns the next marker from data[at], the bytes that belong to it, and the offset past them.
func nextSegment(ctx context.Context, data []byte, at int) (marker byte, body []byte, end int, err error) {
	at = nextMarker(ctx, data, at)
	if at == len(data) {
		return 0, nil, 0, io.ErrUnexpectedEOF
	}
	marker, rest := data[at], data[at+1:]
	if marker < baseline || marker >= firstRestart && marker <= endOfImage {
		return marker, nil, at + 1, nil
	}
	if len(rest) < 2 {
		return 0, nil, 0, io.ErrUnexpectedEOF
	}
	size := max(int(binary.BigEndian.Uint16(rest)), 2)
	if size > len(rest) {
		return 0, nil, 0, io.ErrUnexpectedEOF
	}
	return marker, rest[2:size:size], at + 1 + size, nil
}

func (f *File) readTables(marker byte, body []byte) error {
	switch {
	case marker == baseline || marker == extended || marker == progressive:
		return f.readFrame(marker, body)
	case marker == defineHuffman:
		return readCodes(&f.codes, body)
	case marker == defineSteps:
		return f.readSteps(body)
	case marker == defineInterval && len(body) == 2:
		f.interval = int(binary.BigEndian.Uint16(body))
		return nil
	case marker == comment || marker == temporary || marker == lineCount || isRestart(marker):
		return nil
	case marker&0xf8 == 0xc8:
		return errors.New("arithmetic coding is not supported")
	case marker&0xf8 == 0xc0:
		return errors.New("lossless and hierarchical coding are not supported")
	}
	return damaged(fmt.Sprintf("marker %X is out of place", marker))
}

// zigzag gives the place in a block of each coefficient, in the order of coding.
var zigzag = func() (places [64]uint8) {
	k := 0
	for diagonal := range 15 {
		for i := max(0, diagonal-7); i <= min(diagonal, 7); i++ {
			x, y := i, diagonal-i
			if diagonal%2 == 1 {
				x, y = y, x
			}
			places[k] = uint8(8*y + x)
			k++
		}
	}
	return places
}()

// readSteps reads quantisation tables.
func (f *File) readSteps(body []byte) error {
	for len(body) > 0 {
		size, slot := 1+int(body[0]>>4), body[0]&15
		if size > 2 || slot > 3 || len(body) <= 64*size {
			return damaged("a quantisation table is malformed")
		}
		steps := new([64]int32)
		for i, b := range body[1:][:64*size] {
			step := &steps[zigzag[i/size]]
			*step = *step<<8 | int32(b)
		}
		// libjpeg keeps the table of a component's first scan. Others take the last in the file.
		for _, c := range f.components {
			if f.progressive && c.slot == slot && c.steps != nil && *c.steps != *steps {
				return ambiguous("a quantisation table changes after its use")
			}
		}
		f.steps[slot] = steps
		body = body[1+64*size:]
	}
	return nil
}
