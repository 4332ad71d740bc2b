package work_test

import (
	"image"
	"os"
	"path/filepath"
	"testing"

	"github.com/vitshield/vitshield/internal/testmodel"
	"github.com/vitshield/vitshield/internal/work"
)

func TestDoReusesOnlyWhatIsWholeAndOfTheSameKey(t *testing.T) {
	folder := work.Beside(filepath.Join(t.TempDir(), "out"))
	images, model := testmodel.Images(2, 1), testmodel.NewViT()
	calls := 0
	want := func(piece int, key ...any) {
		t.Helper()
		got, err := work.Do(folder, key, func() (int, error) {
			calls++
			return calls, nil
		})
		if got != piece || err != nil {
			t.Errorf("got %d and %v, want %d", got, err, piece)
		}
	}
	want(1, model, images[0], new(7))
	want(1, testmodel.NewViT(), testmodel.Images(1, 1)[0], new(7))
	want(2, model, images[1], new(7))
	want(3, model, images[0], new(8))
	want(4, "")
	want(5, "")
	faint := image.NewNRGBA(image.Rect(0, 0, 2, 2))
	want(6, faint)
	faint.Pix[3] = 100
	want(7, faint)

	paths, _ := filepath.Glob(filepath.Join(string(folder), "*"))
	for _, path := range paths {
		file, _ := os.ReadFile(path)
		file[len(file)-1] = '9'
		if err := os.WriteFile(path, file, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	want(8, model, images[0], new(7))
	want(8, model, images[0], new(7))
}

func TestRemoveLeavesOtherFiles(t *testing.T) {
	folder := work.Folder(t.TempDir())
	notes := filepath.Join(string(folder), "notes.txt")
	_, err := work.Do(folder, []any{1}, func() (int, error) { return 1, os.WriteFile(notes, nil, 0o600) })
	if err != nil || !folder.Started() {
		t.Fatal("nothing was kept:", err)
	}
	folder.Remove()
	if _, err := os.Stat(notes); err != nil || folder.Started() {
		t.Errorf("the notes: %v; pieces are left: %v", err, folder.Started())
	}
}
