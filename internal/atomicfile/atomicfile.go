// Package atomicfile writes files and folders that are whole or absent, whenever the program stops.
package atomicfile

import (
	"bufio"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// Write replaces the file at path with what fill writes, or leaves it as it was if anything fails.
// The writer is buffered. A file that exists keeps its permissions, and a symbolic link to it stays a link.
// A device or a pipe can't be replaced, so it is written to directly.
func Write(path string, fill func(io.Writer) error) error {
	return describe(path, write(resolve(path), fill))
}

var errOnlyChecking = errors.New("only checking")

// Check returns the error that Write would meet before it calls fill, and writes nothing.
func Check(path string) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() && !info.IsDir() {
		return nil // opening a pipe and closing it would end its reader
	}
	err := Write(path, func(io.Writer) error { return errOnlyChecking })
	if !errors.Is(err, errOnlyChecking) {
		return err
	}
	// A file without a name doesn't show whether the name is allowed.
	if _, err := os.Lstat(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return describe(path, withoutPath(err))
	}
	return nil
}

// CheckDir returns the error that WriteDir would meet before it calls fill. It makes only the missing parents.
func CheckDir(path string) error {
	err := WriteDir(path, func(string) error { return errOnlyChecking })
	if errors.Is(err, errOnlyChecking) {
		return nil
	}
	return err
}

func write(path string, fill func(io.Writer) error) error {
	old, err := os.Stat(path)
	exists := err == nil
	if exists && old.IsDir() {
		return errors.New("it is a folder")
	}
	if exists && !old.Mode().IsRegular() {
		device, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		return errors.Join(buffered(device, fill), device.Close())
	}
	mode := fs.FileMode(0o666)
	if exists {
		mode = old.Mode().Perm()
	}
	temporary := sibling(path)
	dir, _ := filepath.Split(path)
	file, link := createUnnamed(dir, mode)
	if file == nil {
		if file, err = os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode); err != nil {
			return withoutPath(err)
		}
	}
	defer func() {
		_ = file.Close()
		_ = os.Remove(temporary)
	}()
	if exists {
		_ = file.Chmod(mode) // undoes the umask; some file systems have no permissions
	}
	if err := buffered(file, fill); err != nil {
		return err
	}
	if err := file.Sync(); err != nil {
		return err
	}
	if link != nil {
		if link(path) == nil {
			return nil
		}
		if err := link(temporary); err != nil { // a link can't replace a file, and a rename can
			return err
		}
	}
	if err := file.Close(); err != nil {
		return err
	}
	return os.Rename(temporary, path)
}

// WriteDir makes the folder at path, and any missing parents, from what fill puts in a temporary folder.
// It fails before calling fill unless path is absent or an empty folder. Files that fill makes with Write
// are on the disk before the folder appears.
func WriteDir(path string, fill func(tmpDir string) error) error {
	return describe(path, writeDir(resolve(filepath.Clean(path)), fill))
}

func writeDir(path string, fill func(string) error) error {
	mode := fs.FileMode(0o777)
	if old, err := os.Lstat(path); err == nil {
		if !old.IsDir() {
			return errors.New("it exists and is not a folder")
		}
		entries, err := os.ReadDir(path)
		if err != nil {
			return withoutPath(err)
		}
		if len(entries) > 0 {
			return errors.New("the folder is not empty: name another, or remove it first")
		}
		// Replacing it would leave the user's shell in a deleted folder.
		if here, err := os.Stat("."); err == nil && os.SameFile(here, old) {
			return errors.New("it is the working folder: name a new folder in it")
		}
		if err := checkNotMounted(path); err != nil {
			return err
		}
		mode = old.Mode().Perm()
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	temporary := sibling(path)
	if err := os.Mkdir(temporary, mode); err != nil {
		return withoutPath(err)
	}
	defer func() { _ = os.RemoveAll(temporary) }()
	if err := fill(temporary); err != nil {
		return err
	}
	// Remove fails on a folder that has gained files meanwhile, and so does the rename after it.
	if old, err := os.Lstat(path); err == nil && old.IsDir() {
		_ = os.Remove(path)
	}
	return withoutPath(os.Rename(temporary, path))
}

// checkNotMounted refuses a folder that can't be replaced, such as a container's volume, now rather than after hours of work.
func checkNotMounted(path string) error {
	aside := sibling(path)
	switch err := os.Rename(path, aside); {
	case err == nil:
		return os.Rename(aside, path)
	case errors.Is(err, syscall.EBUSY):
		return errors.New("it is a mount point: name a new folder in it")
	}
	return nil
}

func buffered(w io.Writer, fill func(io.Writer) error) error {
	buffer := bufio.NewWriterSize(w, 64<<10)
	if err := fill(buffer); err != nil {
		return err
	}
	return buffer.Flush()
}

// resolve follows symbolic links, where path exists.
func resolve(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	return path
}

// sibling names a temporary entry beside path, since a rename can't cross file systems.
// It leaves out path's own name, which may already be as long as a name can be.
func sibling(path string) string {
	dir, _ := filepath.Split(path)
	return dir + ".tmp-" + rand.Text()
}

// withoutPath drops the temporary name from an error: it means nothing to the user.
func withoutPath(err error) error {
	if cause := errors.Unwrap(err); cause != nil {
		return cause
	}
	return err
}

func describe(path string, err error) error {
	if err != nil {
		return fmt.Errorf("writing %s: %w", path, err)
	}
	return nil
}
