package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"image/jpeg"
	"image/png"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/vitshield/vitshield/attack"
	"github.com/vitshield/vitshield/dataset"
	"github.com/vitshield/vitshield/internal/testmodel"
	"github.com/vitshield/vitshield/pixels"
)

// writtenLabels returns the label of each file in a folder, by name.
func writtenLabels(t *testing.T, dir string) map[string]int {
	t.Helper()
	samples, _, err := dataset.List([]string{dir}, dataset.Options{Labels: true})
	noError(t, err)
	labels := map[string]int{}
	for _, s := range samples {
		labels[s.Name] = s.Label
	}
	return labels
}

func TestAttackWritesWhatItReports(t *testing.T) {
	model, out := savedModel(t, testmodel.NewViT()), filepath.Join(t.TempDir(), "new", "folder")
	labelled, bare := savedImages(t, testmodel.Images(1, 1)), savedImages(t, testmodel.Images(2, 2))
	wrong := (int(invoke(t, "classify", "--json", "--model", model, labelled).objects()[0]["label"].(float64)) + 1) % 10
	noError(t, os.WriteFile(filepath.Join(labelled, "labels.csv"), fmt.Appendf(nil, "file,label\n00.png,%d\n", wrong), 0o600))
	noError(t, os.WriteFile(filepath.Join(bare, "01.png"), []byte("cut off"), 0o600))

	lines := invoke(t, "attack", "--json", "--model", model, "--eps", "25/255", "--out", out, labelled, bare).
		want(statusError, "1 of the 1 images", "already wrong on 1").objects()
	if len(lines) != 3 || lines[0]["already_wrong"] != true || lines[1]["success"] != true || lines[2]["error"] == nil {
		t.Fatalf("lines = %v", lines)
	}
	for _, line := range lines[:2] {
		read := invoke(t, "classify", "--json", "--model", model, line["out"].(string)).want(0).objects()[0]
		if read["label"] != line["adversarial_label"] || line["linf"] != 25.0/255 {
			t.Errorf("%v is read back as %v", line, read)
		}
	}
	want := map[string]int{"00.png": wrong, "00-2.png": int(lines[1]["clean_label"].(float64))}
	if diff := cmp.Diff(want, writtenLabels(t, out)); diff != "" {
		t.Errorf("labels (-want +got):\n%s", diff)
	}
	invoke(t, "attack", "--model", model, "--out", out, labelled).want(statusError, "already holds")
}

func TestInputsWithOneBaseNameGetAPNGFileEach(t *testing.T) {
	names, root, out := []string{"a/photo.jpg", "a/photo.png", "b/PHOTO.jpg", "b/photo-2.jpg", "c/photo", "c/photo.jpg"}, t.TempDir(), t.TempDir()
	for i, img := range testmodel.Images(len(names), 1) {
		var file bytes.Buffer
		path := filepath.Join(root, names[i])
		noError(t, errors.Join(jpeg.Encode(&file, img, nil), os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, file.Bytes(), 0o600)))
	}
	written := map[string]bool{}
	for _, line := range invoke(t, "attack", "--json", "--method", "fgsm", "--model", savedModel(t, testmodel.NewViT()), "--out", out, root).want(0).objects() {
		clean, cleanErr := pixels.Open(line["path"].(string))
		file, err := os.ReadFile(line["out"].(string))
		noError(t, errors.Join(cleanErr, err))
		if attacked, err := png.Decode(bytes.NewReader(file)); err != nil || attacked.Bounds() != clean.Bounds() {
			t.Errorf("%v: not a PNG file of its input's size (%v)", line, err)
		}
		written[strings.ToLower(line["out"].(string))] = true
	}
	if labels := writtenLabels(t, out); len(written) != len(names) || len(labels) != len(names) {
		t.Errorf("%d inputs gave %v, with the labels %v", len(names), written, labels)
	}
}

func TestAttackLabelsAreRightBeforeTheEnd(t *testing.T) {
	args := []string{"attack", "--json", "--model", savedModel(t, testmodel.NewViT()), "--out", t.TempDir(), "-"}
	photo := filepath.Join(savedImages(t, testmodel.Images(1, 1)), "00.png")
	stdin, questions := io.Pipe()
	answers, stdout := io.Pipe()
	ctx, interrupt := context.WithCancel(t.Context())
	status, lines := make(chan int, 1), bufio.NewScanner(answers)
	go func() {
		status <- run(ctx, args, stdin, stdout, io.Discard)
		stdout.Close()
		stdin.Close()
	}()
	for n := 1; n <= 2; n++ {
		fmt.Fprintln(questions, photo)
		if !lines.Scan() || len(writtenLabels(t, args[5])) != n {
			t.Errorf("after answer %d (%s), the folder has %v", n, lines.Text(), writtenLabels(t, args[5]))
		}
	}
	interrupt()
	if got, labels := <-status, writtenLabels(t, args[5]); got != statusError || len(labels) != 2 || labels["00-2.png"] < 0 {
		t.Errorf("after Ctrl-C: status %d, labels %v", got, labels)
	}
}

func TestEveryAttackRunsByName(t *testing.T) {
	model, photos := savedModel(t, testmodel.NewViT()), savedImages(t, testmodel.Images(1, 1))
	modules := filepath.Join(t.TempDir(), "modules.safetensors")
	invoke(t, "train", "tr", "--surrogate", model, "--out", modules, photos).want(0, "from 1 images")
	invoke(t, "train", "tr", "--surrogate", model, "--out", modules, photos).want(statusError, "won't replace")
	for _, method := range attack.Table().Names() {
		args := []string{"attack", "--json", "--model", model, "--method", method, "--out", t.TempDir(), photos}
		if method != "fgsm" {
			args = append(args, "--steps", "2")
		}
		if attack.DefaultSurrogate(method) != "" {
			args = append(args, "--surrogate", model)
		}
		if method == "ensemble" {
			args = append(args, "--members", model+"+"+savedModel(t, testmodel.NewViT()))
			invoke(t, args...).want(statusError, "isn't the model itself")
			continue
		}
		if method == "tr" {
			args = append(args, "--modules", modules)
		}
		line := invoke(t, args...).want(0).objects()[0]
		if line["l2"].(float64) == 0 && method != "apgd" || (line["cosine"] != nil) != (method == "igo") {
			t.Errorf("%s gave %v", method, line)
		}
	}
}

func TestAttackRefusesBeforeLoading(t *testing.T) {
	photos, out := savedImages(t, testmodel.Images(1, 1)), filepath.Join(t.TempDir(), "out")
	for want, flags := range map[string][]string{
		"write 8/255":            {"--eps", "8"},
		"under one 8-bit level":  {"--eps", "0.4/255"},
		"unknown kind":           {"--method", "jsma"},
		`no setting "eps"`:       {"--method", "cw", "--eps", "8/255"},
		"vitshield train tr":     {"--method", "tr"},
		"1 or more":              {"--steps", "0"},
		"file or input":          {"--at", "middle"},
		`already holds "00.png"`: {"--out", photos},
		"name a folder":          {"--out", out + ".jpg"},
		"within the input":       {"--out", filepath.Join(photos, "a", "b")},
	} {
		invoke(t, append([]string{"attack", "--model", t.TempDir(), "--out", out, photos}, flags...)...).want(statusError, want)
	}
	if _, err := os.Stat(out); err == nil {
		t.Error("a refused run made its folder")
	}
}

func TestAttackWritesJPEGAndResumes(t *testing.T) {
	model, photos, out := savedModel(t, testmodel.NewViT()), savedImages(t, testmodel.Images(2, 1)), t.TempDir()
	noError(t, os.WriteFile(filepath.Join(photos, "last.png"), []byte("cut off"), 0o600))
	args := []string{"attack", "--json", "--model", model, "--eps", "25/255", "--random-start", "--jpeg", "80", "--out", out, photos}
	first := invoke(t, args...).want(statusError, "will be left out", "of the 2 images").objects()
	read := invoke(t, "classify", "--json", "--model", model, out).want(0).objects()
	if len(read) != 2 || read[0]["path"] != filepath.Join(out, "00.jpg") || read[0]["label"] != first[0]["adversarial_label"] {
		t.Errorf("%v is read back as %v", first, read)
	}
	again := invoke(t, args...).want(statusError, "resuming: 2 images", "of the 2 images").objects()
	if diff := cmp.Diff(first, again); diff != "" || len(writtenLabels(t, out)) != 2 {
		t.Errorf("a second run, with secret draws, must recall the first (-first +again):\n%s", diff)
	}
}
