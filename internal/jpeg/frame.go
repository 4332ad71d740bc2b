package jpeg

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/vitshield/vitshield/internal/scanline"
)

// A component is one plane of the image.
type component struct {
	id, slot      byte
	wide, tall    int        // its blocks in a unit
	width, height int        // its samples in the image
	steps         *[64]int32 // the quantisation table in its slot at its first scan
	missing       [64]int8   // for each coefficient, the low bits that no scan has given yet, or unseen

	// Rings of the rows that are being worked on.
	stride  int // in blocks
	blocks  []scanline.Block
	nonzero []uint64 // for each block of a progressive file, its AC coefficients that aren't zero, in coding order
	samples []byte
}

const unseen = -1

func ceilDiv(a, b int) int { return (a + b - 1) / b }

func (f *File) readFrame(marker byte, body []byte) error {
	if len(body) < 6 || len(body) != 6+3*int(body[5]) {
		return damaged("the frame header is malformed")
	}
	if f.components != nil {
		return ambiguous("it has two frame headers")
	}
	f.progressive = marker == progressive
	f.Height = int(binary.BigEndian.Uint16(body[1:]))
	f.Width = int(binary.BigEndian.Uint16(body[3:]))
	switch count := body[5]; {
	case body[0] != 8:
		return fmt.Errorf("%d-bit samples are not supported", body[0])
	case count != 1 && count != 3 && count != 4:
		return fmt.Errorf("%d colour components are not supported", count)
	case f.Width == 0 || f.Height == 0:
		return fmt.Errorf("the image is empty (%dx%d)", f.Width, f.Height)
	}
	for field := range slices.Chunk(body[6:], 3) {
		c := component{id: field[0], wide: int(field[1] >> 4), tall: int(field[1] & 15), slot: field[2]}
		if min(c.wide, c.tall) < 1 || max(c.wide, c.tall) > 4 || c.slot > 3 {
			return damaged("a component's header is malformed")
		}
		if body[5] == 1 {
			c.wide, c.tall = 1, 1
		}
		for k := range c.missing {
			c.missing[k] = unseen
		}
		f.wide, f.tall = max(f.wide, c.wide), max(f.tall, c.tall)
		f.components = append(f.components, c)
	}
	return f.layOutComponents()
}

func (f *File) layOutComponents() error {
	f.across, f.down = ceilDiv(f.Width, 8*f.wide), ceilDiv(f.Height, 8*f.tall)
	for i := range f.components {
		c := &f.components[i]
		if f.wide%c.wide != 0 || f.tall%c.tall != 0 {
			return errors.New("subsampling by a fraction is not supported")
		}
		c.width, c.height = ceilDiv(f.Width*c.wide, f.wide), ceilDiv(f.Height*c.tall, f.tall)
		c.stride = f.across * c.wide
	}
	return nil
}

// isComplete reports whether the scans so far give every bit of every coefficient.
func (f *File) isComplete() bool {
	lacking := func(c component) bool { return c.missing != [64]int8{} }
	return f.scans != nil && !slices.ContainsFunc(f.components, lacking)
}

// checkDetail refuses a file that ends without the coarsest ten coefficients. libjpeg makes them up from the blocks
// around, differently in each version, and other decoders leave them out.
func (f *File) checkDetail() error {
	if f.scans == nil {
		return damaged("it has no pixels")
	}
	for _, c := range f.components {
		if c.missing[0] == unseen || [9]int8(c.missing[1:]) != [9]int8{} {
			return ambiguous("some of its scans are missing")
		}
	}
	return nil
}

// A colourSpace says what the components hold.
type colourSpace int

const (
	grey colourSpace = iota
	yCbCr
	rgb
	cmyk // inverted, as Adobe writes it
	ycck
)

func (f *File) readColourMarker(marker byte, body []byte) error {
	switch {
	case marker == appJFIF && len(body) >= 14 && bytes.HasPrefix(body, []byte("JFIF\x00")):
		f.jfif = true
	case marker == appAdobe && len(body) >= 12 && bytes.HasPrefix(body, []byte("Adobe")):
		f.adobe, f.adobeEncoding = true, body[11]
	}
	if f.scans != nil && f.colourSpace() != f.colours {
		return ambiguous("a marker after the pixels changes their colours")
	}
	return nil
}

// colourSpace follows libjpeg's reading of the markers so far.
func (f *File) colourSpace() colourSpace {
	switch c := f.components; {
	case len(c) == 1:
		return grey
	case len(c) == 4 && f.adobeEncoding != 0:
		return ycck
	case len(c) == 4:
		return cmyk
	case f.jfif || f.adobeEncoding != 0:
		return yCbCr
	case f.adobe || c[0].id == 'R' && c[1].id == 'G' && c[2].id == 'B':
		return rgb
	}
	return yCbCr
}
