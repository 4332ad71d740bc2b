package main

import (
	"context"
	"encoding/json"
	"fmt"
	"image"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/vitshield/vitshield/internal/testmodel"
)

// An invocation is what one run of the command gave.
type invocation struct {
	t              *testing.T
	status         int
	stdout, stderr string
}

func invoke(t *testing.T, args ...string) invocation {
	t.Helper()
	return invokeIn(t.Context(), t, args...)
}

func invokeIn(ctx context.Context, t *testing.T, args ...string) invocation {
	var stdout, stderr strings.Builder
	status := run(ctx, args, strings.NewReader(""), &stdout, &stderr)
	return invocation{t, status, stdout.String(), stderr.String()}
}

// want checks the exit status, and that the output mentions each text.
func (r invocation) want(status int, texts ...string) invocation {
	r.t.Helper()
	if r.status != status {
		r.t.Fatalf("exit status %d, want %d:\n%s%s", r.status, status, r.stdout, r.stderr)
	}
	for _, text := range texts {
		if !strings.Contains(r.stdout+r.stderr, text) {
			r.t.Errorf("the output lacks %q:\n%s%s", text, r.stdout, r.stderr)
		}
	}
	return r
}

// objects parses standard output as JSON lines.
func (r invocation) objects() (all []map[string]any) {
	r.t.Helper()
	for line := range strings.Lines(r.stdout) {
		var object map[string]any
		noError(r.t, json.Unmarshal([]byte(line), &object))
		all = append(all, object)
	}
	return all
}

func noError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// savedModel returns the folder of a checkpoint.
func savedModel(t *testing.T, m interface{ Save(dir string) error }) string {
	dir := t.TempDir()
	noError(t, m.Save(dir))
	return dir
}

// savedImages returns a folder that holds the images as 00.png, 01.png and so on.
func savedImages(t *testing.T, images []image.Image) string {
	dir := t.TempDir()
	for i, img := range images {
		noError(t, writePicture(filepath.Join(dir, fmt.Sprintf("%02d.png", i)), img))
	}
	return dir
}

// calibratedFlags returns the flags of a guard on the tiny model, at a rate that its 19 clean images support.
func calibratedFlags(t *testing.T, rate string, more ...string) []string {
	flags := append([]string{"--model", savedModel(t, testmodel.NewViT()), "--witness", "none", "--fpr", rate, "--seed", "1"}, more...)
	file := filepath.Join(t.TempDir(), "calibration.json")
	invoke(t, append([]string{"calibrate", "--quick", "--out", file, savedImages(t, testmodel.Images(19, 1))}, flags...)...).want(0, "19 images")
	return append(flags, "--calibration", file)
}

func TestMain(m *testing.M) {
	if os.Getenv("VITSHIELD_TEST_MODELS") != "1" {
		_ = os.Setenv("HF_HUB_OFFLINE", "1")
	}
	if os.Getenv(childVariable) != "" {
		main()
	}
	os.Exit(m.Run())
}
