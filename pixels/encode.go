package pixels

import (
	"bufio"
	"compress/zlib"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"image"
	"io"
	"slices"
)

// EncodePNG writes img as an 8-bit RGB PNG file. Reading it back gives the pixels of FromImage(img).Round().
//
// It is made for photographs and noise, where the searches of image/png for a filter and for repeats take most of the time
// and gain little: it uses one filter, and Huffman codes alone.
func EncodePNG(w io.Writer, img image.Image) error {
	const depth, truecolour, averageFilter = 8, 2, 3
	if err := Validate(img); err != nil {
		return err
	}
	size := img.Bounds().Size()
	header := binary.BigEndian.AppendUint64(nil, uint64(size.X)<<32|uint64(size.Y))
	if _, err := w.Write(appendChunk([]byte(pngSignature), "IHDR", append(header, depth, truecolour, 0, 0, 0))); err != nil {
		return err
	}
	chunks := bufio.NewWriterSize(pixelChunks{w}, 1<<16)
	deflate, err := zlib.NewWriterLevel(chunks, zlib.HuffmanOnly)
	if err != nil {
		return err
	}
	src, above, line := newSource(img), make([]byte, 4*size.X), make([]byte, 1+3*size.X)
	var buf rowBuffer
	buf.reserve(size.X)
	line[0] = averageFilter
	for y := range size.Y {
		row := src.row(&buf, y, 0, size.X)
		subtractAverage(line[1:], row, above)
		copy(above, row)
		if _, err := deflate.Write(line); err != nil {
			return err
		}
	}
	if err := errors.Join(src.err, deflate.Close(), chunks.Flush()); err != nil {
		return err
	}
	_, err = w.Write(appendChunk(nil, "IEND", nil))
	return err
}

// subtractAverage writes each colour sample less the mean of those to its left and above it.
func subtractAverage(dst, row, above []byte) {
	var r, g, b uint
	for ; len(dst) >= 3 && len(row) >= 4 && len(above) >= 4; dst, row, above = dst[3:], row[4:], above[4:] {
		dst[0], dst[1], dst[2] = row[0]-byte((r+uint(above[0]))/2), row[1]-byte((g+uint(above[1]))/2), row[2]-byte((b+uint(above[2]))/2)
		r, g, b = uint(row[0]), uint(row[1]), uint(row[2])
	}
}

// pixelChunks makes an IDAT chunk of each write.
type pixelChunks struct{ w io.Writer }

func (c pixelChunks) Write(p []byte) (int, error) {
	if _, err := c.w.Write(appendChunk(nil, "IDAT", p)); err != nil {
		return 0, err
	}
	return len(p), nil
}

func appendChunk(dst []byte, kind string, body []byte) []byte {
	dst = binary.BigEndian.AppendUint32(slices.Grow(dst, len(body)+12), uint32(len(body)))
	start := len(dst)
	dst = append(append(dst, kind...), body...)
	return binary.BigEndian.AppendUint32(dst, crc32.ChecksumIEEE(dst[start:]))
}
