package main

import (
	"bufio"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/vitshield/vitshield/dataset"
	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/internal/testmodel"
)

// childVariable makes the test binary the command itself.
const childVariable = "VITSHIELD_TEST_CHILD"

// A child is the command in a process of its own, with both of its outputs as one.
type child struct {
	*exec.Cmd
	t     *testing.T
	lines *bufio.Scanner
}

func startChild(t *testing.T, args ...string) child {
	process := exec.CommandContext(t.Context(), os.Args[0], args...)
	process.Env = append(os.Environ(), childVariable+"=1", "GORACE=atexit_sleep_ms=0")
	output, err := process.StdoutPipe()
	process.Stderr = process.Stdout
	if err = errors.Join(err, process.Start()); err != nil {
		t.Skip("can't start a process:", err)
	}
	return child{process, t, bufio.NewScanner(output)}
}

func (c child) waitFor(text string) {
	c.t.Helper()
	for c.lines.Scan() {
		if strings.Contains(c.lines.Text(), text) {
			return
		}
	}
	c.t.Fatalf("%v ended without printing %q", c.Args[1:], text)
}

func (c child) kill() {
	_ = c.Process.Kill()
	_ = c.Wait()
}

func TestAKilledAttackLeavesWholeImagesWithTheirLabels(t *testing.T) {
	model, photos := savedModel(t, testmodel.NewViT()), savedImages(t, testmodel.Images(40, 1))
	for answers := 1; answers <= 5; answers++ {
		out := t.TempDir()
		c := startChild(t, "attack", "--json", "--method", "fgsm", "--model", model, "--out", out, photos)
		for range answers {
			c.waitFor(`"out"`)
		}
		c.kill()
		whole := 0
		for s, err := range dataset.Walk([]string{out}, dataset.Options{Labels: true}) {
			if strings.HasPrefix(s.Name, ".tmp-") {
				continue // where a file can't be written without a name
			}
			_, openErr := s.Open()
			noError(t, errors.Join(err, openErr))
			whole++
		}
		if whole < answers {
			t.Errorf("%d images were reported, and %d are there", answers, whole)
		}
	}
}

func TestAKilledPackLeavesAWholeBundleOrNone(t *testing.T) {
	guard := calibratedFlags(t, "5%")
	// It is killed as soon as a file shows in the draft.
	for _, written := range []string{"model/*", "model/model.safetensors", "calibration.json", "bundle.json"} {
		out := filepath.Join(t.TempDir(), "bundle")
		args := append([]string{"pack", "--out", out}, guard...)
		c, ended := startChild(t, args...), make(chan bool, 1)
		go func() { ended <- c.lines.Scan() }()
		for len(ended) == 0 {
			if found, _ := filepath.Glob(filepath.Join(filepath.Dir(out), "*", written)); found != nil {
				break
			}
			time.Sleep(100 * time.Microsecond)
		}
		c.kill()
		if _, err := os.Stat(out); err != nil {
			invoke(t, args...).want(0)
		}
		_, err := detect.Open(os.DirFS(out))
		noError(t, err)
	}
}

func TestASignalDuringTrainingLeavesNoCheckpoint(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs signals")
	}
	model, photos := savedModel(t, testmodel.NewMAE()), savedImages(t, testmodel.Images(3, 1))
	for _, signal := range []os.Signal{os.Interrupt, os.Kill} {
		out := filepath.Join(t.TempDir(), "mae")
		c := startChild(t, "train", "mae", "--mae", model, "--epochs", "1000000", "--out", out, photos)
		c.waitFor("training on")
		noError(t, c.Process.Signal(signal))
		if signal == os.Interrupt {
			c.waitFor("interrupted")
		}
		_ = c.Wait()
		if _, err := os.Stat(out); err == nil || signal == os.Interrupt && c.ProcessState.ExitCode() != statusError {
			t.Errorf("%v: %v, and the checkpoint is there: %v", signal, c.ProcessState, err == nil)
		}
	}
}
