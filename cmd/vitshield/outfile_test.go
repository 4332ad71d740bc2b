package main

import (
	"context"
	"image"
	"image/png"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/vitshield/vitshield/internal/atomicfile"
	"github.com/vitshield/vitshield/internal/testmodel"
)

// writingCommands returns the commands that have --out.
func writingCommands(parent *cobra.Command) (names []string) {
	for _, cmd := range parent.Commands() {
		if cmd.Flags().Lookup("out") != nil {
			names = append(names, strings.TrimPrefix(cmd.CommandPath(), "vitshield "))
		}
		names = append(names, writingCommands(cmd)...)
	}
	return names
}

// workingFolder fills a new working folder with inputs of every kind, and returns arguments for each command that has --out.
func workingFolder(t *testing.T) map[string]string {
	model, painter, pets := savedModel(t, testmodel.NewViT()), savedModel(t, testmodel.NewMAE()), petFolders(t)
	t.Chdir(t.TempDir())
	for name, from := range map[string]string{"model": model, "mae": painter, "pets": pets} {
		noError(t, os.CopyFS(name, os.DirFS(from)))
	}
	const guard, quick = " --model model --fpr 20% --calibration calibration.png", " --method fgsm --pairs 2"
	for _, line := range []string{
		"shield fit --model model --out a.shield pets" + quick,
		"calibrate --quick --model model --fpr 20% --out calibration.png pets",
		"calibrate --quick --model model --fpr 20% --shield a.shield --out shielded.json pets",
		"pack --model model --fpr 20% --shield a.shield --calibration shielded.json --out bundle",
	} {
		invoke(t, strings.Fields(line)...).want(0)
	}
	commands := map[string]string{
		"attack":           "--model model --method fgsm pets",
		"calibrate":        "--quick --model model --fpr 20% --shield a.shield pets",
		"demo":             guard,
		"eval":             "--model model --attack fgsm --detector default pets",
		"explain":          "pets/cat/0.png" + guard,
		"harden":           "--model model --start model --side 16 --fit-surrogate none pets",
		"pack":             "--bundle bundle",
		"shield analyze":   "--model model pets" + quick,
		"shield fit":       "--model model --shield a.shield pets" + quick,
		"shield sweep":     "--model model pets" + quick,
		"train classifier": "--model model --epochs 1 pets",
		"train head":       "--model model pets",
		"train mae":        "--mae mae --epochs 1 pets",
		"train tr":         "--surrogate model pets",
	}
	if got, want := slices.Sorted(maps.Keys(commands)), slices.Sorted(slices.Values(writingCommands(new(app).rootCommand()))); !slices.Equal(got, want) {
		t.Fatalf("this test knows %q, but the commands with --out are %q", got, want)
	}
	return commands
}

// contents returns every file under the working folder.
func contents(t *testing.T) map[string]string {
	files := map[string]string{}
	noError(t, filepath.WalkDir(".", func(path string, d fs.DirEntry, err error) error {
		if content, _ := os.ReadFile(path); err == nil && !d.IsDir() {
			files[path] = string(content)
		}
		return err
	}))
	return files
}

func TestNoCommandOverwritesAnInput(t *testing.T) {
	commands := workingFolder(t)
	outs := []string{"model/config.json", "mae/model.safetensors", "bundle/bundle.json", "pets/cat/0.png", "pets", "model", "bundle", "a.shield", "calibration.png"}
	if os.Symlink("model/model.safetensors", "link.png") == nil {
		outs = append(outs, "link.png")
	}
	before := contents(t)
	// These replace an earlier output that they don't read, or add files beside others.
	allowed := []string{"calibrate calibration.png", "attack model", "eval model", "eval bundle"}
	for name, args := range commands {
		for _, out := range outs {
			if !slices.Contains(allowed, name+" "+out) {
				invoke(t, strings.Fields(name+" "+args+" --out "+out)...).want(statusError, out)
			}
		}
	}
	invoke(t, strings.Fields("calibrate --bundle bundle --out bundle/calibration.json pets")...).want(statusError, "it is an input")
	invoke(t, strings.Fields("shield fit --bundle bundle --out bundle/shield.bin pets")...).want(statusError, "it is an input")
	if !maps.Equal(before, contents(t)) {
		t.Error("a refused command changed the files")
	}

	noError(t, os.WriteFile("empty", nil, 0o600))
	for _, out := range []string{"shielded.json", "empty"} {
		invoke(t, strings.Fields("calibrate "+commands["calibrate"]+" --out "+out)...).want(0)
	}
}

func TestNoCommandWritesOnceCancelled(t *testing.T) {
	commands := workingFolder(t)
	before := contents(t)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for name, args := range commands {
		out := "new"
		if name == "demo" || name == "explain" {
			out += ".png"
		}
		invokeIn(ctx, t, strings.Fields(name+" "+args+" --out "+out)...).want(statusError, "interrupted")
		if !maps.Equal(before, contents(t)) {
			t.Fatalf("%s wrote files", name)
		}
	}
}

// writePicture writes a PNG file as a user's own, without the command's mark.
func writePicture(path string, img image.Image) error {
	return atomicfile.Write(path, func(w io.Writer) error { return png.Encode(w, img) })
}

func TestAFatalErrorEscapesNames(t *testing.T) {
	invoke(t, "train", "mae", "--out", t.TempDir(), "a\nok").want(statusError, `vitshield: a\nok: `)
}
