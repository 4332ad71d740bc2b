package pixels

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	"io"
	"os"
)

var (
	errCutOff   = errors.New("the file is cut off")
	errFrames   = errors.New("the file has several frames or pages, and the first can't speak for the rest: save each as an image of its own")
	errFileSize = fmt.Errorf("the file is over the limit of %d MiB", MaxFileBytes>>20)
)

// Open reads an image file as [Decode] does. Its errors name the file.
func Open(path string) (image.Image, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	if info.IsDir() {
		return nil, fmt.Errorf("%s: a folder, not an image", path)
	}
	img, err := read(f, path, info.Size())
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return img, nil
}

// Decode reads a JPEG, PNG, GIF, WebP, BMP or TIFF image, whichever its content says, and returns it upright, as an opaque
// [*image.RGBA]. It refuses animated and multi-page files, and those past the limits.
func Decode(r io.Reader) (image.Image, error) { return read(r, "", 0) }

// read looks at the head of a file before it takes in the rest. The name and the size are hints.
func read(r io.Reader, name string, size int64) (image.Image, error) {
	if size > MaxFileBytes {
		return nil, errFileSize
	}
	var data bytes.Buffer
	if _, err := data.ReadFrom(io.LimitReader(r, HeadBytes)); err != nil {
		return nil, err
	}
	f, err := identify(name, data.Bytes())
	if err != nil {
		return nil, err
	}
	data.Grow(int(size))
	if _, err := data.ReadFrom(io.LimitReader(r, MaxFileBytes+1-HeadBytes)); err != nil {
		return nil, err
	}
	if data.Len() > MaxFileBytes {
		return nil, errFileSize
	}
	img, err := f.codec.read(data.Bytes())
	if err != nil {
		return nil, fmt.Errorf("can't read this %s image: %w", f.name, err)
	}
	return img, nil
}

// A codec reads one format.
type codec struct {
	config func(io.Reader) (image.Config, error)
	decode func(io.Reader) (image.Image, error)
	// inspect walks the file's structure for what the decoder overlooks: further frames, orientation, a missing end.
	inspect func(f *file) error
}

// A file is an encoded image, with what inspection found in it.
type file struct {
	data      []byte
	config    image.Config // zero if the header is unreadable
	exif, xmp []byte
	planes    planeKind
	// decode is the codec's own until inspect wraps or replaces it.
	decode func() (image.Image, error)
}

func (c *codec) read(data []byte) (img image.Image, err error) {
	defer func() {
		if r := recover(); r != nil {
			img, err = nil, fmt.Errorf("the file is damaged: %v", r)
		}
	}()
	// Limits come first, so that an oversized image is called that even when only its header is there.
	config, configErr := parse(data, c.config)
	if configErr == nil {
		if err := checkSize(config.Width, config.Height); err != nil {
			return nil, err
		}
	}
	f := file{data: data, config: config, decode: func() (image.Image, error) { return parse(data, c.decode) }}
	if err := c.inspect(&f); err != nil {
		return nil, err
	}
	if configErr != nil {
		return nil, configErr
	}
	if img, err = f.decode(); err != nil {
		return nil, err
	}
	src := newSource(img)
	src.planes = f.planes
	return src.upright(f.orientation()), nil
}

// parse runs a decoder on data. Each decoder has its own words for running out of bytes; this gives them one.
func parse[T any](data []byte, decode func(io.Reader) (T, error)) (T, error) {
	result, err := decode(bytes.NewReader(data))
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		err = errCutOff
	}
	return result, err
}

// take splits off the first n bytes of data, for a length that the file itself gave.
func take(data []byte, n uint64) (head, rest []byte, err error) {
	if n > uint64(len(data)) {
		return nil, nil, errCutOff
	}
	return data[:n], data[n:], nil
}
