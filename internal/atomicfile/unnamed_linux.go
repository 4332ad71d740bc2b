//go:build !android

package atomicfile

import (
	"fmt"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// createUnnamed returns a file in dir that has no name until link gives it one, so that a kill leaves nothing for a later run to
// come across. It returns nil where the file system has no such files.
func createUnnamed(dir string, mode fs.FileMode) (file *os.File, link func(name string) error) {
	file, err := os.OpenFile(dir+".", os.O_WRONLY|unix.O_TMPFILE, mode)
	if err != nil {
		return nil, nil
	}
	handle := fmt.Sprint("/proc/self/fd/", file.Fd())
	if _, err := os.Stat(handle); err != nil {
		_ = file.Close()
		return nil, nil
	}
	return file, func(name string) error {
		return unix.Linkat(unix.AT_FDCWD, handle, unix.AT_FDCWD, name, unix.AT_SYMLINK_FOLLOW)
	}
}
