package pixels

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"image"
	"image/color"
	"io"
	"iter"

	"golang.org/x/image/webp"

	"github.com/vitshield/vitshield/internal/webphook"
)

// Flags in a WebP file's extended header.
const webpAnimated, webpHasXMP, webpHasEXIF, webpHasAlpha = 2, 4, 8, 16

// riffChunks yields the chunks in data. One that is cut off has no kind.
func riffChunks(data []byte) iter.Seq[chunk] {
	return func(yield func(chunk) bool) {
		for rest := data; len(rest) >= chunkHeadBytes; {
			whole, after, err := take(rest, chunkHeadBytes+uint64(binary.LittleEndian.Uint32(rest[4:])))
			if err != nil {
				yield(chunk{})
				return
			}
			if !yield(chunk{kind: string(whole[:4]), body: whole[chunkHeadBytes:], whole: whole}) {
				return
			}
			rest = after[min(len(whole)%2, len(after)):] // padding
		}
	}
}

func uint24(b []byte) int { return int(b[0]) | int(b[1])<<8 | int(b[2])<<16 }

func webpSize(b []byte) image.Point { return image.Pt(1+uint24(b), 1+uint24(b[3:])) }

func inspectWebP(ctx context.Context, f *file) error {
	config, err := webp.DecodeConfig(interruptible{ctx, bytes.NewReader(f.data), 1 << 16})
	if err == nil {
		if err := f.setSize(config.Width, config.Height); err != nil {
			return err
		}
	}
	content, _, cutOff := take(f.data[chunkHeadBytes:], max(uint64(binary.LittleEndian.Uint32(f.data[4:])), 4))
	if cutOff != nil {
		return cutOff
	}
	if err != nil {
		return err
	}
	var flags byte
	if starts("WEBPVP8X?????")(content) {
		flags = content[12]
	}
	var still webpFrame
	for c := range riffChunks(content[4:]) {
		switch {
		case c.kind == "EXIF" && flags&webpHasEXIF != 0 && f.exif == nil:
			f.exif = c.body
		case c.kind == "XMP " && flags&webpHasXMP != 0 && f.xmp == nil:
			f.xmp = c.body
		case c.kind == "ANMF":
			err = f.addWebPAnimationFrame(c.body)
		default:
			err = still.add(c)
		}
		if err != nil || ctx.Err() != nil {
			return cmp.Or(err, ctx.Err())
		}
	}
	switch animated := flags&webpAnimated != 0; {
	case animated && still.colours.kind != "" || !animated && f.frames != nil:
		return ambiguous("it is both a still image and an animation")
	case animated:
		return nil
	}
	return f.addWebPFrame(frame{area: f.bounds()}, still)
}

func (f *file) addWebPAnimationFrame(body []byte) error {
	const clears, replaces = 1, 2
	header, content, err := take(body, 16)
	if err != nil {
		return err
	}
	corner := image.Pt(2*uint24(header), 2*uint24(header[3:]))
	next := frame{area: image.Rectangle{Max: webpSize(header[6:])}.Add(corner), blends: header[15]&replaces == 0}
	if header[15]&clears != 0 {
		next.disposal = clearArea
	}
	var picture webpFrame
	for c := range riffChunks(content) {
		if err := picture.add(c); err != nil {
			return err
		}
	}
	return f.addWebPFrame(next, picture)
}

// A webpFrame is the chunks of one picture.
type webpFrame struct{ alpha, colours chunk }

func (w *webpFrame) add(c chunk) error {
	isColours := c.kind == "VP8 " || c.kind == "VP8L"
	switch {
	case c.kind == "":
		return errCutOff
	case isColours && w.colours.kind == "":
		w.colours = c
	case c.kind == "ALPH" && w.alpha.kind == "" && w.colours.kind == "":
		w.alpha = c
	case isColours || c.kind == "ALPH":
		return ambiguous("its " + c.kind + " chunk is repeated or out of place")
	}
	return nil
}

func (f *file) addWebPFrame(next frame, picture webpFrame) error {
	if picture.colours.kind == "" {
		return errCutOff
	}
	size := next.area.Size()
	f.alpha = f.alpha || picture.lossless() != nil
	f.working = max(f.working, picture.workingBytes(size))
	next.draw = func(ctx context.Context, put func(strip)) error {
		img, err := detach(ctx, f, picture.asFile(size), webp.Decode)
		if err != nil {
			return err
		}
		return drawImage(ctx, img, size, webpPlanes, put)
	}
	return f.addFrame(next)
}

// lossless returns the data that is compressed without loss: the colours, or else alpha.
func (w webpFrame) lossless() []byte {
	if w.colours.kind == "VP8L" {
		return w.colours.body
	}
	return w.alpha.body
}

// workingBytes is the most that the decoder allocates. Lossless data unpacks to four bytes a pixel, its transforms take up
// to three more, and each 4 by 4 pixels can have Huffman trees of their own for a few bytes of the file.
func (w webpFrame) workingBytes(size image.Point) int64 {
	const lossyBytes, losslessBytes = 2, 7
	const mostTreeSets, treeSetBytes, leastCodedBytes = 2600, 52 << 10, 16
	pixels := int64(size.X+16) * int64(size.Y+16)
	total := lossyBytes*pixels + int64(len(w.colours.body))
	if coded := w.lossless(); coded != nil {
		total += losslessBytes*pixels + treeSetBytes*min(mostTreeSets, pixels/16, 1+int64(len(coded))/leastCodedBytes)
	}
	return total
}

// asFile returns the picture as a still image, whose header has the decoder check its size before it allocates.
func (w webpFrame) asFile(size image.Point) io.Reader {
	extended := make([]byte, 11)
	if w.alpha.kind != "" {
		extended[0] = webpHasAlpha
	}
	binary.LittleEndian.PutUint32(extended[4:], uint32(size.X-1))
	binary.LittleEndian.PutUint32(extended[7:], uint32(size.Y-1))
	header := append([]byte("RIFF????WEBPVP8X\x0a\x00\x00\x00"), extended[:10]...)
	parts, total := []io.Reader{bytes.NewReader(header)}, len(header)
	for _, c := range []chunk{w.alpha, w.colours} {
		padding := make([]byte, len(c.whole)%2)
		parts = append(parts, bytes.NewReader(c.whole), bytes.NewReader(padding))
		total += len(c.whole) + len(padding)
	}
	binary.LittleEndian.PutUint32(header[4:], uint32(total-chunkHeadBytes))
	return io.MultiReader(parts...)
}

func init() { webphook.Decode, webphook.DecodeConfig = decodeWebPForHost, decodeWebPConfigForHost }

// decodeWebPForHost serves [image.Decode]. A lossy file's planes have a limited range, which [image.YCbCr] can't say, so
// they are converted. Like the standard decoders it sets no limit, and turns nothing upright.
func decodeWebPForHost(r io.Reader) (image.Image, error) {
	img, err := webp.Decode(r)
	if _, lossless := img.(*image.NRGBA); err != nil || lossless {
		return img, err
	}
	converted := image.NewNRGBA(img.Bounds())
	put := func(s strip) { copy(converted.Pix[s.y*converted.Stride:], s.pix) }
	return converted, drawImage(context.Background(), img, img.Bounds().Size(), webpPlanes, put)
}

func decodeWebPConfigForHost(r io.Reader) (image.Config, error) {
	config, err := webp.DecodeConfig(r)
	config.ColorModel = color.NRGBAModel
	return config, err
}
