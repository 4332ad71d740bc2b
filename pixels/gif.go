package pixels

import (
	"encoding/binary"
	"image"
)

func inspectGIF(f *file) error {
	const (
		extension, frame, trailer = '!', ',', ';'
		screenBytes, frameBytes   = 13, 9
	)
	rest, err := skipGIFHeader(f.data, screenBytes, 10)
	var background byte
	sawFrame := false
	for err == nil && len(rest) > 0 && rest[0] != trailer {
		kind := rest[0]
		rest = rest[1:]
		switch kind {
		case extension:
			// The decoder would blank the transparent entry of the palette. Clearing the flag keeps its colour.
			if isControl := starts("\xf9\x04????")(rest); isControl && !sawFrame && rest[2]&1 != 0 {
				rest[2] &^= 1
				background = rest[5]
			}
			rest, err = skipGIFData(rest)
		case frame:
			if sawFrame {
				return errFrames
			}
			sawFrame = true
			if rest, err = skipGIFHeader(rest, frameBytes, 8); err == nil {
				rest, err = skipGIFData(rest)
			}
		}
	}
	if err != nil || !sawFrame && len(rest) == 0 {
		return errCutOff
	}
	screen := image.Rect(0, 0, int(binary.LittleEndian.Uint16(f.data[6:])), int(binary.LittleEndian.Uint16(f.data[8:])))
	decode := f.decode
	f.decode = func() (image.Image, error) {
		img, err := decode()
		if err != nil || img.Bounds() == screen {
			return img, err
		}
		return onScreen(img.(*image.Paletted), screen, background), nil
	}
	return nil
}

// skipGIFHeader skips size bytes, and the palette that the flags among them announce.
func skipGIFHeader(data []byte, size uint64, flagsAt int) ([]byte, error) {
	if flagsAt < len(data) && data[flagsAt]&0x80 != 0 {
		size += 3 << (data[flagsAt]&7 + 1)
	}
	_, rest, err := take(data, size)
	return rest, err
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

// onScreen surrounds a frame that is smaller than the image.
func onScreen(frame *image.Paletted, screen image.Rectangle, background byte) *image.Paletted {
	m := image.NewPaletted(screen, frame.Palette)
	for i := range m.Pix {
		m.Pix[i] = background
	}
	for y := frame.Rect.Min.Y; y < frame.Rect.Max.Y; y++ {
		copy(m.Pix[m.PixOffset(frame.Rect.Min.X, y):], frame.Pix[frame.PixOffset(frame.Rect.Min.X, y):][:frame.Rect.Dx()])
	}
	return m
}
