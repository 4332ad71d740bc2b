package vit_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/vitshield/vitshield/internal/testmodel"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/vit"
)

func save(t *testing.T, m *vit.Model, dir string) fs.FS {
	t.Helper()
	if err := m.Save(dir); err != nil {
		t.Fatal(err)
	}
	return os.DirFS(dir)
}

func TestInt8FilesStayInt8(t *testing.T) {
	m := testmodel.Load(t, vit.Load, testmodel.Fixture("vit"), nn.Int8)
	saved := save(t, m, t.TempDir())
	if info := testmodel.Load(t, vit.Load, saved, nn.Auto).Info(); info.Precision != nn.Int8 || info.ID != m.Info().ID {
		t.Errorf("Auto gave %v with the ID %s", info.Precision, info.ID)
	}
	if testmodel.Load(t, vit.Load, saved, nn.F32).Info().ID == m.Info().ID {
		t.Error("quantised weights pass for the original ones at f32")
	}
}

func TestSaveChoosesALayoutThatFits(t *testing.T) {
	for name, test := range map[string]struct {
		change func(c *vit.Config)
		timm   bool
	}{
		"plain":     {func(*vit.Config) {}, false},
		"CaiT":      {func(c *vit.Config) { c.ClassLayers, c.LayerScale, c.Hidden = 1, true, 49 }, true},
		"timm crop": {func(c *vit.Config) { c.Preprocess.ShortSide, c.Preprocess.RoundCrop = 37, true }, true},
		"epsilon":   {func(c *vit.Config) { c.Timm, c.Epsilon = "vit_tiny_patch16_224", 1e-5 }, false},
	} {
		c := testmodel.ViTConfig()
		test.change(&c)
		m, err := vit.New(t.Context(), c, nn.Init(1, nn.FanIn), nn.LoadOptions{Precision: nn.F32})
		if err != nil {
			t.Fatal(err)
		}
		again := testmodel.Load(t, vit.Load, save(t, m, t.TempDir()), nn.F32)
		if (again.Config().Timm != "") != test.timm || !slices.Equal(output(t, again), output(t, m)) {
			t.Errorf("%s came back as %+v", name, again.Config())
		}
	}
}

func TestFailedSaveLeavesTheFolderAlone(t *testing.T) {
	c, dir := testmodel.ViTConfig(), t.TempDir()
	c.ClassLayers, c.Epsilon = 1, 1e-3
	m, err := vit.New(t.Context(), c, nn.Init(1, nn.FanIn), nn.LoadOptions{})
	if err != nil {
		t.Fatal(err)
	}
	if m.Save(dir) == nil {
		t.Error("saved a CaiT with an epsilon that timm lacks")
	}
	if err := os.WriteFile(filepath.Join(dir, config), []byte("mine"), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := testmodel.NewViT().Save(dir); !errors.Is(err, fs.ErrExist) {
		t.Errorf("saving over a checkpoint: %v", err)
	}
	entries, _ := os.ReadDir(dir)
	if text, _ := os.ReadFile(filepath.Join(dir, config)); len(entries) != 1 || string(text) != "mine" {
		t.Errorf("the folder holds %v, with %q", entries, text)
	}
}
