package pixels

import (
	"context"
	"errors"
	"io"
	"io/fs"

	"github.com/vitshield/vitshield/internal/jpeg"
)

// read looks at the head of a file, and only then takes in the rest.
func (f *file) read(ctx context.Context, r io.Reader) (*format, error) {
	name, size, err := describe(r)
	if err != nil {
		return nil, err
	}
	if err := f.checkFileSize(size); err != nil {
		return nil, err
	}
	r = interruptible{ctx, r, 1 << 20}
	head, err := io.ReadAll(io.LimitReader(r, HeadBytes))
	if err != nil {
		return nil, err
	}
	format, err := identify(name, head, f.limits.Formats)
	if err != nil {
		return nil, err
	}
	return format, f.readRest(ctx, r, head, size)
}

// describe returns the name and the size of a file, an archive's entry or a buffer. Both are only hints.
func describe(r io.Reader) (name string, size int64, err error) {
	switch r := r.(type) {
	case nil:
		return "", 0, errors.New("the reader is nil")
	case fs.File:
		info, err := r.Stat()
		if err != nil {
			return "", 0, err
		}
		if info.IsDir() {
			return "", 0, errors.New("a folder, not an image")
		}
		return info.Name(), info.Size(), nil
	case interface{ Len() int }:
		return "", int64(r.Len()), nil
	}
	return "", 0, nil
}

// readRest reads into one piece of the expected size. A longer file gets more pieces, which are then joined: growing one
// would leave twice as much to the garbage collector.
func (f *file) readRest(ctx context.Context, r io.Reader, head []byte, expected int64) error {
	const leastPiece, largestPiece = 1 << 14, 1 << 22
	newPiece := func(size int64) ([]byte, error) {
		if err := f.claim.grow(ctx, size, forFile); err != nil {
			return nil, err
		}
		room, err := allocate(ctx, int(size)+jpeg.Padding)
		return room[:0], err
	}
	var pieces [][]byte
	var total int64
	size := max(expected, HeadBytes) + 1 // the spare byte lets the first read find the end
	for ended := false; !ended; size = min(max(total, leastPiece), largestPiece) {
		piece, err := newPiece(size)
		if err != nil {
			return err
		}
		piece = append(piece, head...)
		head = nil
		for len(piece) < int(size) && !ended {
			n, err := r.Read(piece[len(piece):size])
			piece = piece[:len(piece)+n]
			ended = err == io.EOF
			if err != nil && !ended {
				return err
			}
		}
		pieces = append(pieces, piece)
		total += int64(len(piece))
		if err := f.checkFileSize(total); err != nil {
			return err
		}
	}
	if len(pieces) == 1 {
		f.data = pieces[0]
		return nil
	}
	data, err := newPiece(total)
	if err != nil {
		return err
	}
	for _, piece := range pieces {
		data = append(data, piece...)
	}
	f.data = data
	return nil
}

// An interruptible reader fails once its context has ended, and looks at it again after so many bytes at most.
type interruptible struct {
	ctx  context.Context
	r    io.Reader
	most int
}

func (i interruptible) Read(p []byte) (int, error) {
	if err := i.ctx.Err(); err != nil {
		return 0, err
	}
	return i.r.Read(p[:min(len(p), i.most)])
}

// take splits off the first n bytes of data, for a length that the file itself gave.
func take(data []byte, n uint64) (head, rest []byte, err error) {
	if n > uint64(len(data)) {
		return nil, nil, errCutOff
	}
	return data[:n:n], data[n:], nil
}
