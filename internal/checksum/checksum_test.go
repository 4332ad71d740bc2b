package checksum

import (
	"errors"
	"strings"
	"testing"
	"testing/fstest"
)

func TestFilesSurviveAnEditorButNotAnEdit(t *testing.T) {
	files := func(config, weights string) fstest.MapFS {
		return fstest.MapFS{"config.json": {Data: []byte(config)}, "weights.bin": {Data: []byte(weights)}}
	}
	const config = `{"0": "cat", "1": "dog"}`
	stored, err := Files(files(config, "12"), "config.json", "weights.bin")
	if err != nil {
		t.Fatal(err)
	}
	if err := VerifyFiles(files("\ufeff{\"1\":\"dog\",\r\n\"0\":\"cat\"}\r\n", "12"), stored); err != nil {
		t.Error(err)
	}
	for name, changed := range map[string]fstest.MapFS{
		"config.json": files(`{"0": "dog", "1": "cat"}`, "12"),
		"weights.bin": files(config, "13"),
	} {
		if err := VerifyFiles(changed, stored); !errors.Is(err, ErrMismatch) || !strings.HasPrefix(err.Error(), name) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestVerify(t *testing.T) {
	sum, _ := Of([]float64{1, 2})
	if err := errors.Join(Verify(sum, []float64{1, 2}), Verify("", 3)); err != nil {
		t.Error(err)
	}
	if err := Verify(sum, []float64{1, 2.5}); !errors.Is(err, ErrMismatch) {
		t.Errorf("got %v", err)
	}
}
