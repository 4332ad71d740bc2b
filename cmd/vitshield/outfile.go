package main

import (
	"errors"
	"fmt"
	"image"
	"image/png"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/vitshield/vitshield/internal/atomicfile"
)

// checkOutFile refuses, before any long work, an output that can't be written or that would replace a file of another kind.
// replaceable reports why the file that is there must stay.
func checkOutFile(path string, replaceable func(path string) error) error {
	if info, err := os.Stat(filepath.Dir(path)); err != nil || !info.IsDir() {
		return fmt.Errorf("--out %s: there is no folder %s", path, filepath.Dir(path))
	}
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err := replaceable(path); err != nil {
		return fmt.Errorf("--out won't replace %s: %w", path, err)
	}
	return nil
}

// checkOutPicture is checkOutFile for a PNG file, which may replace anything but the inputs.
func checkOutPicture(path string, inputs ...string) error {
	if !strings.EqualFold(filepath.Ext(path), ".png") {
		return fmt.Errorf("--out %s: the picture is a PNG file, so end its name in .png", path)
	}
	return checkOutFile(path, func(path string) error {
		out, _ := os.Stat(path)
		for _, input := range inputs {
			if in, err := os.Stat(input); err == nil && os.SameFile(in, out) {
				return errors.New("it is the input")
			}
		}
		return nil
	})
}

// checkOutside refuses a folder for adversarial images that lies within an input.
func checkOutside(out string, inputs []string) error {
	path, err := filepath.Abs(out)
	for below := ""; err == nil && path != below; below, path = path, filepath.Dir(path) {
		if target, err := filepath.EvalSymlinks(path); err == nil {
			path = target
		}
		above, _ := os.Stat(path)
		for _, input := range inputs {
			if in, err := os.Stat(input); err == nil && os.SameFile(in, above) {
				return fmt.Errorf("%s is within the input %s, where its adversarial images would be taken for clean ones", out, input)
			}
		}
	}
	return err
}

func writePicture(path string, picture image.Image) error {
	return atomicfile.Write(path, func(w io.Writer) error { return png.Encode(w, picture) })
}
