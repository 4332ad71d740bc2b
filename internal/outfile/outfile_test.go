package outfile

import (
	"bytes"
	"image"
	"image/png"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
)

func noError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestOnlyAnUntouchedPictureOfOursIsReplaced(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.png")
	picture := image.NewGray(image.Rect(0, 0, 9, 9))
	noError(t, WritePicture(path, picture))
	noError(t, CheckPicture(path, false))
	ours, err := os.ReadFile(path)
	noError(t, err)
	_, err = png.Decode(bytes.NewReader(ours))
	noError(t, err)

	var photo bytes.Buffer
	picture.Pix[0] = 200
	noError(t, png.Encode(&photo, picture))
	mark := ours[len(ours)-len(markedEnd(nil)):]
	drawnOn := slices.Concat(bytes.TrimSuffix(photo.Bytes(), lastChunk), mark)
	for name, file := range map[string][]byte{"a photograph": photo.Bytes(), "drawn on": drawnOn, "text": {'a'}} {
		noError(t, os.WriteFile(path, file, 0o600))
		if err := CheckPicture(path, false); err == nil || !strings.Contains(err.Error(), "--force") {
			t.Errorf("%s: got %v", name, err)
		}
		noError(t, CheckPicture(path, true))
	}
	if CheckPicture(path, true, path) == nil {
		t.Error("force would replace the input")
	}
}

func TestAnOutputThatCantBeWrittenIsRefusedFirst(t *testing.T) {
	dir := t.TempDir()
	paths := []string{dir, filepath.Join(dir, "absent", "a"), filepath.Join(dir, strings.Repeat("a", 300))}
	if runtime.GOOS == "linux" {
		paths = append(paths, "/proc/a") // which not even root can write
	}
	for _, path := range paths {
		if err := Check(path, true, nil); err == nil || !strings.Contains(err.Error(), path) {
			t.Errorf("%s: got %v", path, err)
		}
	}
	noError(t, Check(filepath.Join(dir, "new"), false, nil))
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Errorf("checking left %v", left)
	}
}
