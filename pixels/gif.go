package pixels

import (
	"compress/lzw"
	"context"
	"encoding/binary"
	"image"
	"io"
	"slices"
)

// A gifControl is the extension that says how the next frame is shown: flags, a delay, and the transparent index.
type gifControl [4]byte

func (c gifControl) hasTransparency() bool { return c[0]&1 != 0 }

func (c gifControl) disposal() disposal {
	switch c[0] >> 2 & 7 {
	case 2:
		return clearArea // browsers ignore the background colour
	case 3, 4: // an early draft of the format said 4
		return restoreArea
	}
	return leaveArea
}

func inspectGIF(ctx context.Context, f *file) error {
	const extension, picture, trailer = '!', ',', ';'
	screen, palette, rest, err := takeGIFHeader(f.data, 13, 10)
	if err != nil {
		return err
	}
	f.size = gifPoint(screen[6:])
	var control gifControl
	for err == nil && len(rest) > 0 && rest[0] != trailer {
		kind := rest[0]
		rest = rest[1:]
		switch kind {
		case extension:
			if starts("\xf9?????")(rest) && rest[1] >= 4 {
				control = gifControl(rest[2:])
			}
			rest, err = skipGIFData(rest)
		case picture:
			rest, err = f.addGIFFrame(rest, palette, control)
			control = gifControl{}
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
	}
	return err
}

func gifPoint(b []byte) image.Point {
	return image.Pt(int(binary.LittleEndian.Uint16(b)), int(binary.LittleEndian.Uint16(b[2:])))
}

// takeGIFHeader splits off size bytes, and the palette that the flags among them announce.
func takeGIFHeader(data []byte, size uint64, flagsAt int) (header, palette, rest []byte, err error) {
	header, rest, err = take(data, size)
	if err == nil && header[flagsAt]&0x80 != 0 {
		palette, rest, err = take(rest, 3<<(header[flagsAt]&7+1))
	}
	return header, palette, rest, err
}

// skipGIFData skips one byte, then blocks up to an empty one.
func skipGIFData(data []byte) ([]byte, error) {
	for i := 1; i < len(data); i += 1 + int(data[i]) {
		if data[i] == 0 {
			return data[i+1:], nil
		}
	}
	return nil, errCutOff
}

// A gifFrame is a frame's encoded pixels.
type gifFrame struct {
	size       image.Point
	interlaced bool
	palette    []byte
	control    gifControl
	data       []byte // the bits in a code, then blocks
}

func (f *file) addGIFFrame(data, shared []byte, control gifControl) (rest []byte, err error) {
	header, palette, data, err := takeGIFHeader(data, 9, 8)
	if err != nil {
		return nil, err
	}
	if palette == nil {
		palette = shared
	}
	g := gifFrame{gifPoint(header[4:]), header[8]&0x40 != 0, palette, control, data}
	area := image.Rectangle{Max: g.size}.Add(gifPoint(header))
	if f.frames == nil {
		// Browsers and Pillow make room for the first frame.
		if err := f.setSize(max(f.size.X, area.Max.X), max(f.size.Y, area.Max.Y)); err != nil {
			return nil, err
		}
		f.alpha, f.working = control.hasTransparency(), rowWorkingBytes(f.size.X)
		f.background = g.background()
	}
	rest, err = skipGIFData(data)
	if err != nil {
		return nil, err
	}
	return rest, f.addFrame(frame{area: area, blends: true, disposal: control.disposal(), draw: g.draw})
}

func (g gifFrame) layout() *layout {
	l := &layout{bits: 8, samples: 1, colours: 1}
	l.setPalette(g.palette)
	if g.control.hasTransparency() {
		l.palette[g.control[3]][3] = 0
	}
	return l
}

// background is transparent, as in a browser, and stores the colour that Pillow gives.
func (g gifFrame) background() [4]byte {
	index := byte(0)
	if g.control.hasTransparency() {
		index = g.control[3]
	}
	colour := g.layout().palette[index]
	colour[3] = 0
	return colour
}

var gifPasses = []pass{{0, 0, 1, 8}, {0, 4, 1, 8}, {0, 2, 1, 4}, {0, 1, 1, 2}}

func (g gifFrame) draw(ctx context.Context, put func(strip)) error {
	r := lzw.NewReader(interruptible{ctx, &gifBlocks{rest: g.data[1:]}, 1 << 12}, lzw.LSB, int(g.data[0]))
	passes := onePass
	if g.interlaced {
		passes = gifPasses
	}
	l, row := g.layout(), make([]byte, g.size.X)
	out := strip{pix: make([]byte, 4*g.size.X), width: g.size.X}
	isUndefined := func(index byte) bool { return 3*int(index) >= len(g.palette) && l.palette[index][3] != 0 }
	for _, pass := range passes {
		for out.y = pass.y; out.y < g.size.Y && ctx.Err() == nil; out.y += pass.yStep {
			if _, err := io.ReadFull(r, row); err != nil {
				return err
			}
			if len(g.palette) < 3<<g.data[0] && slices.ContainsFunc(row, isUndefined) {
				return ambiguous("a pixel's colour is not in its palette")
			}
			l.unpack(out.pix, row)
			put(out)
		}
	}
	return nil
}

// gifBlocks joins blocks that are known to end in an empty one.
type gifBlocks struct{ block, rest []byte }

func (b *gifBlocks) Read(p []byte) (int, error) {
	if len(b.block) == 0 {
		size := int(b.rest[0])
		if size == 0 {
			return 0, io.EOF
		}
		b.block, b.rest = b.rest[1:1+size], b.rest[1+size:]
	}
	n := copy(p, b.block)
	b.block = b.block[n:]
	return n, nil
}
