package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/vitshield/vitshield/internal/testmodel"
)

// petFolders returns class folders with five images each.
func petFolders(t *testing.T) string {
	dir := t.TempDir()
	for i, img := range testmodel.Images(10, 1) {
		class := filepath.Join(dir, []string{"cat", "dog"}[i%2])
		noError(t, os.MkdirAll(class, 0o700))
		noError(t, writePicture(filepath.Join(class, fmt.Sprint(i, ".png")), img))
	}
	return dir
}

func TestTrainHeadThenClassifier(t *testing.T) {
	pets, head, tuned := petFolders(t), filepath.Join(t.TempDir(), "new", "head"), t.TempDir()
	invoke(t, "train", "head", "--model", savedModel(t, testmodel.NewViT()), "--out", head, "--holdout", "20%", pets).
		want(0, "2 are set aside", "from 8 images; on 2 that it didn't see, the accuracy is", "%       1  cat\n", "%       1  dog\n")
	result := invoke(t, "train", "classifier", "--model", head, "--out", tuned, "--epochs", "1", "--eps", "2/255", "--steps", "1", "--json", pets).want(0).objects()[0]
	if result["classes"] != 2.0 || result["test_images"] != 1.0 || result["adversarial_accuracy"] == nil {
		t.Errorf("got %v", result)
	}
	if name := invoke(t, "classify", "--json", "--model", tuned, pets).objects()[0]["name"]; name != "cat" && name != "dog" {
		t.Errorf("the trained model answers %v", name)
	}
}

func TestTrainKeepsClassesOnRequest(t *testing.T) {
	invoke(t, "train", "classifier", "--model", savedModel(t, testmodel.NewViT()), "--keep-classes", "--epochs", "1", "--out", t.TempDir(), petFolders(t)).
		want(0, "over 10 classes")
}

func TestTrainMAEFromScratchThenFineTune(t *testing.T) {
	images, first := savedImages(t, testmodel.Images(10, 1)), t.TempDir()
	result := invoke(t, "train", "mae", "--scratch", "--image-size", "8", "--patch-size", "4", "--encoder", "1,8,2", "--decoder", "1, 8, 1",
		"--epochs", "20", "--lr", "0.01", "--out", first, "--json", images).want(0).objects()[0]
	if result["loss"].(float64) >= result["loss_before"].(float64) {
		t.Errorf("got %v", result)
	}
	invoke(t, "train", "mae", "--mae", first, "--share", "50%", "--out", t.TempDir(), images).
		want(0, "from 5 images", fmt.Sprintf("went from %.5f", result["loss"]))
}

// cancelOn ends a context when a text is written.
type cancelOn struct {
	text   string
	cancel context.CancelFunc
}

func (c cancelOn) Write(p []byte) (int, error) {
	if strings.Contains(string(p), c.text) {
		c.cancel()
	}
	return len(p), nil
}

func TestTrainResumesAfterAnInterrupt(t *testing.T) {
	out := filepath.Join(t.TempDir(), "mae")
	args := []string{"train", "mae", "--mae", savedModel(t, testmodel.NewMAE()), "--out", out, savedImages(t, testmodel.Images(3, 1))}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	if status := run(ctx, args, nil, cancelOn{"", cancel}, cancelOn{"step 1 of 3", cancel}); status != statusError {
		t.Fatalf("exit status %d", status)
	}
	invoke(t, append(args, "--lr", "0.1")...).want(statusError, "can't resume from "+out+".state")
	if resumed := invoke(t, args...).want(0, "resuming", "step 2 of 3"); strings.Contains(resumed.stderr, "step 1 ") {
		t.Errorf("it began again:\n%s", resumed.stderr)
	}
	if left, _ := os.ReadDir(filepath.Dir(out)); len(left) != 1 {
		t.Errorf("beside the checkpoint lie %v", left)
	}
}

func TestTrainRefuses(t *testing.T) {
	model, pets := savedModel(t, testmodel.NewViT()), petFolders(t)
	for want, args := range map[string][]string{
		model:           {"head", "--model", model, "--out", model, pets},
		"has no label":  {"head", "--model", model, filepath.Join(pets, "cat")},
		"learning rate": {"head", "--model", model, "--lr", "0", pets},
		"int8":          {"classifier", "--model", model, "--precision", "int8", pets},
		"8/255":         {"classifier", "--model", model, "--eps", "8", pets},
		"needs --eps":   {"classifier", "--model", model, "--steps", "100", pets},
		"of --scratch":  {"mae", "--encoder", "1,8,2", pets},
		"6,192,3":       {"mae", "--scratch", "--encoder", "1,8,2,4", pets},
		"heads":         {"mae", "--scratch", "--encoder", "1,8,3", pets},
	} {
		out := filepath.Join(t.TempDir(), "out")
		if r := invoke(t, append([]string{"train", args[0], "--out", out}, args[1:]...)...).want(statusError, want); strings.Contains(r.stderr, "loss") {
			t.Errorf("%s: it trained first", want)
		}
		if left, _ := os.ReadDir(filepath.Dir(out)); len(left) > 0 {
			t.Errorf("%s: it left %v", want, left)
		}
	}
}
