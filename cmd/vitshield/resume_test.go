package main

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/vitshield/vitshield/internal/testmodel"
	"github.com/vitshield/vitshield/nn"
)

// killsVariable is how often each command is killed. scripts/kill.sh sets it.
const killsVariable = "VITSHIELD_TEST_KILLS"

// longCommands are run in a folder of their own, beside the inputs. Each takes about a second on the tiny models.
var longCommands = map[string]string{
	"calibrate":        "--model ../model --fpr 20% --fit-surrogate none --witness none --out out ../many",
	"harden":           "--model ../tints-model --start ../model --side 16 --epochs 4 --fpr 20% --fit-surrogate none --out out ../tints",
	"attack":           "--model ../model --steps 30 --random-start --out out ../pets",
	"eval":             "--model ../model --attack pgd:steps=30 --detector vitguard --mae ../mae --out out ../pets",
	"shield fit":       "--model ../model --random-start --max-loss 50 --out out ../pets",
	"shield analyze":   "--model ../model --method igo --steps 10 --pairs 20 --out out ../pets",
	"shield sweep":     "--model ../model --out out ../pets",
	"shield compare":   "--model ../model --jpeg 50 --smoothing 0.1 --draws 50 ../pets",
	"shield certify":   "--model ../model --draws 50 ../pets",
	"train head":       "--model ../model --epochs 1000 --save-every 20ms --out out ../pets",
	"train classifier": "--model ../model --eps 2/255 --epochs 3 --save-every 20ms --out out ../pets",
	"train mae":        "--mae ../mae --epochs 8 --save-every 20ms --out out ../pets",
	"train tr":         "--surrogate ../model --epochs 10 --save-every 20ms --out out ../pets",
}

func TestEveryLongCommandEndsAsIfItWasNeverKilled(t *testing.T) {
	kills, _ := strconv.Atoi(os.Getenv(killsVariable))
	if kills < 1 {
		t.Skip("scripts/kill.sh runs this")
	}
	model := testmodel.NewViT()
	root := t.TempDir()
	tints, tintsModel := tintsAndModel(t)
	for name, from := range map[string]string{
		"model": savedModel(t, model), "mae": savedModel(t, testmodel.NewMAE()),
		"pets": labelledBy(t, model, 60), "many": savedImages(t, testmodel.Images(120, 2)),
		"tints": tints, "tints-model": tintsModel,
	} {
		noError(t, os.CopyFS(filepath.Join(root, name), os.DirFS(from)))
	}
	for name, flags := range longCommands {
		t.Run(name, func(t *testing.T) {
			args := strings.Fields(name + " --seed 1 --json " + flags)
			unbroken := newAttempt(t, root, args)
			start := time.Now()
			unbroken.mustEnd()
			whole := time.Since(start)

			broken, landed := newAttempt(t, root, args), 0
			for landed < kills && broken.killedAfter(rand.N(whole/2)) {
				landed++
			}
			t.Logf("killed %d times in a job of %v, and resumed %d times", landed, whole, broken.resumed)
			if !broken.ended {
				broken.mustEnd()
			}
			if diff := cmp.Diff(unbroken.results(), broken.results()); diff != "" {
				t.Errorf("after %d kills (-unbroken +killed):\n%s", landed, diff)
			}
		})
	}
}

// labelledBy returns a folder of images whose labels.csv holds a model's answers.
func labelledBy(t *testing.T, m nn.Model, n int) string {
	images := testmodel.Images(n, 1)
	table := "file,label\n"
	for i, img := range images {
		answer, err := nn.Classify(nn.NewTape(t.Context()), m, img)
		noError(t, err)
		table += fmt.Sprintf("%02d.png,%d\n", i, answer.Label)
	}
	dir := savedImages(t, images)
	noError(t, os.WriteFile(filepath.Join(dir, "labels.csv"), []byte(table), 0o600))
	return dir
}

// An attempt is a command that is run in one folder until it ends.
type attempt struct {
	t              *testing.T
	dir            string
	args           []string
	stdout, stderr bytes.Buffer // of the last run
	ended          bool
	resumed        int
}

func newAttempt(t *testing.T, root string, args []string) *attempt {
	dir, err := os.MkdirTemp(root, "run")
	noError(t, err)
	return &attempt{t: t, dir: dir, args: args}
}

// killedAfter runs the command, stops it after a delay with Ctrl-C or a kill, and reports whether that cut it short.
func (a *attempt) killedAfter(delay time.Duration) bool {
	self, err := os.Executable()
	noError(a.t, err)
	a.stdout.Reset()
	a.stderr.Reset()
	process := exec.CommandContext(a.t.Context(), self, a.args...)
	process.Dir, process.Stdout, process.Stderr = a.dir, &a.stdout, &a.stderr
	process.Env = append(os.Environ(), childVariable+"=1", "XDG_CACHE_HOME="+a.dir)
	noError(a.t, process.Start())
	signal := []os.Signal{os.Kill, os.Kill, os.Interrupt}[rand.N(3)]
	defer time.AfterFunc(delay, func() { _ = process.Process.Signal(signal) }).Stop()
	err = process.Wait()
	log := a.stderr.String()
	if strings.Contains(log, "resuming") {
		a.resumed++
	}
	// A kill between the writing of a folder and the end leaves nothing to do.
	a.ended = err == nil || strings.Contains(log, "not empty") || strings.Contains(log, "already exists")
	if !a.ended && process.ProcessState.Exited() && !strings.Contains(log, "interrupted") {
		a.t.Fatalf("%v:\n%s", err, log)
	}
	return !a.ended
}

func (a *attempt) mustEnd() {
	if a.killedAfter(5 * time.Minute) {
		a.t.Fatal("it didn't end")
	}
}

// timings are the only part of a result that may differ.
var timings = regexp.MustCompile(`"milliseconds": *[\d.e-]+`)

// results returns a digest of each output file or, for a command without one, what it printed.
func (a *attempt) results() map[string]string {
	if !slices.Contains(a.args, "--out") {
		return map[string]string{"printed": a.stdout.String()}
	}
	digests := map[string]string{}
	noError(a.t, filepath.WalkDir(filepath.Join(a.dir, "out"), func(path string, d fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if d.Name() == "work" {
			return fs.SkipDir
		}
		// A report shows timings too, and is made from the results beside it.
		if d.IsDir() || d.Name() == "report.html" || strings.HasPrefix(d.Name(), ".") {
			return nil
		}
		content, err := os.ReadFile(path)
		digests[strings.TrimPrefix(path, a.dir)] = fmt.Sprintf("%.8x", sha256.Sum256(timings.ReplaceAll(content, nil)))
		return err
	}))
	return digests
}
