package weights

import (
	"fmt"
	"io"
	"os"
)

// spooled is a temporary copy of a stream, for random access.
type spooled struct{ *os.File }

// spool copies the remaining size bytes of r to the disk.
func spool(r io.Reader, size int64) (spooled, error) {
	file, err := os.CreateTemp("", "vitshield-*.tensors")
	if err != nil {
		return spooled{}, err
	}
	_ = os.Remove(file.Name()) // Where an open file can be unlinked, even a kill leaves nothing behind.
	s := spooled{file}
	// Reading on to the end lets an archive check its checksum.
	n, err := io.Copy(file, io.LimitReader(r, size+1))
	if err == nil && n != size {
		err = fmt.Errorf("it holds %d bytes of tensors, not the %d that its size implies", n, size)
	}
	if err != nil {
		_ = s.Close()
		return spooled{}, err
	}
	return s, nil
}

func (s spooled) Close() error {
	err := s.File.Close()
	_ = os.Remove(s.Name())
	return err
}
