package pixels

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"math/bits"

	"github.com/klauspost/compress/zlib"
	"golang.org/x/image/ccitt"
	"golang.org/x/image/tiff/lzw"
)

// TIFF's compressions.
const (
	uncompressed         = 1
	faxGroup3, faxGroup4 = 3, 4
	lzwCompression       = 5
	oldJPEG, newJPEG     = 6, 7
	deflate, oldDeflate  = 8, 32946
	packBits             = 32773
)

func (t *tiffFile) draw(ctx context.Context, put func(strip)) error {
	row, pix := make([]byte, t.layout.rowBytes(t.tile.X)), make([]byte, 4*t.tile.X)
	// Tiles may share their data, but not so much that reading it outweighs the picture.
	allowance := int64(len(t.data)) + int64(len(row))*int64(t.tilesAcross())*int64(t.size.Y)
	for i := range t.offsets.count {
		stored, err := t.stored(i)
		if err != nil {
			return err
		}
		if t.compression != uncompressed {
			allowance -= int64(len(stored))
		}
		if allowance < 0 {
			return damaged("its strips or tiles overlap")
		}
		x, top := i%t.tilesAcross()*t.tile.X, i/t.tilesAcross()*t.tile.Y
		width, rows := min(t.tile.X, t.size.X-x), min(t.tile.Y, t.size.Y-top)
		r, err := t.decompress(interruptible{ctx, bytes.NewReader(stored), 1 << 20}, rows)
		if err != nil {
			return err
		}
		for y := top; y < top+rows && ctx.Err() == nil; y++ {
			if _, err := io.ReadFull(r, row); err != nil {
				return err
			}
			t.undoPrediction(row)
			t.layout.unpack(pix[:4*width], row)
			put(strip{pix: pix[:4*width], width: width, x: x, y: y})
		}
		if ctx.Err() != nil {
			break
		}
	}
	return nil
}

// stored returns tile i's bytes. As in Pillow, the stated size of uncompressed ones doesn't count.
func (t *tiffFile) stored(i int) ([]byte, error) {
	_, rest, err := take(t.data, uint64(t.offsets.integer(i)))
	if err != nil || t.compression == uncompressed {
		return rest, err
	}
	stored, _, err := take(rest, uint64(t.sizes.integer(i)))
	return stored, err
}

func (t *tiffFile) decompress(r io.Reader, rows int) (io.Reader, error) {
	if t.reversed {
		r = reversedBits{r}
	}
	fax := &ccitt.Options{Invert: true} // a run of "white" is zeros, whatever colour the file gives to zero
	switch t.compression {
	case faxGroup3:
		return ccitt.NewReader(r, ccitt.MSB, ccitt.Group3, t.tile.X, rows, fax), nil
	case faxGroup4:
		return ccitt.NewReader(r, ccitt.MSB, ccitt.Group4, t.tile.X, rows, fax), nil
	case lzwCompression:
		return lzw.NewReader(r, lzw.MSB, 8), nil
	case deflate, oldDeflate:
		return zlib.NewReader(r)
	case packBits:
		return &runReader{r: bufio.NewReader(r)}, nil
	}
	return r, nil
}

func (t *tiffFile) undoPrediction(row []byte) {
	switch size := t.layout.rowBytes(1); {
	case t.predicts && t.layout.bits == 8:
		addLeft(row, size)
	case t.predicts:
		for i := size; i < len(row); i += 2 {
			t.order.PutUint16(row[i:], t.order.Uint16(row[i:])+t.order.Uint16(row[i-size:]))
		}
	}
}

type reversedBits struct{ r io.Reader }

func (r reversedBits) Read(p []byte) (int, error) {
	n, err := r.r.Read(p)
	for i, b := range p[:n] {
		p[i] = bits.Reverse8(b)
	}
	return n, err
}

// A runReader undoes PackBits.
type runReader struct {
	r    *bufio.Reader
	room [128]byte
	run  []byte
}

func (r *runReader) Read(p []byte) (int, error) {
	const nothing = 128
	for len(r.run) == 0 {
		code, err := r.r.ReadByte()
		switch {
		case err != nil:
		case code < nothing:
			r.run = r.room[:code+1]
			_, err = io.ReadFull(r.r, r.run)
		case code > nothing:
			r.run = r.room[:257-int(code)]
			r.run[0], err = r.r.ReadByte()
			for i := range r.run {
				r.run[i] = r.run[0]
			}
		}
		if err != nil {
			return 0, err
		}
	}
	n := copy(p, r.run)
	r.run = r.run[n:]
	return n, nil
}
