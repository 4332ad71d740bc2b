package vitshieldtest

import (
	"bytes"
	"fmt"
	"image"
	"image/png"
	"os"
	"path/filepath"
	"testing"
)

// Check ends the test on an error.
func Check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// PNG encodes an image.
func PNG(tb testing.TB, img image.Image) []byte {
	var file bytes.Buffer
	Check(tb, png.Encode(&file, img))
	return file.Bytes()
}

// Folder returns a temporary folder that holds the images as 000.png, 001.png and so on.
func Folder(tb testing.TB, images []image.Image) string {
	dir := tb.TempDir()
	for i, img := range images {
		Check(tb, os.WriteFile(filepath.Join(dir, fmt.Sprintf("%03d.png", i)), PNG(tb, img), 0o666))
	}
	return dir
}

// ModelFolder returns a temporary folder that holds Model as a checkpoint.
func ModelFolder(tb testing.TB) string {
	dir := tb.TempDir()
	Check(tb, Model().Save(dir))
	return dir
}

// BundleFolder returns a temporary folder that holds Guard as a bundle.
func BundleFolder(tb testing.TB) string {
	dir := filepath.Join(tb.TempDir(), "bundle")
	Check(tb, SaveBundle(dir))
	return dir
}
