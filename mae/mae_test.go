package mae_test

import (
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/vitshield/vitshield/internal/testmodel"
	"github.com/vitshield/vitshield/mae"
	"github.com/vitshield/vitshield/nn"
)

const realMAE = "facebook/vit-mae-base"

// referenceMasks repeats the masks of scripts/fixtures/models.py.
func referenceMasks(tape *nn.Tape, m *mae.Model) mae.Masks {
	k := m.RandomMasks(tape, 2, m.Config().MaskRatio)
	for i := range k.Order {
		k.Order[i] = (11*i + 3*(i/m.Patches())) % m.Patches()
	}
	return k
}

func TestMatchesTransformers(t *testing.T) {
	testmodel.EachReference(t, []string{"mae", realMAE}, func(t *testing.T, r testmodel.Reference) {
		m, tape := testmodel.Load(t, mae.Load, r.Checkpoint, nn.F32), nn.NewTape(t.Context())
		x, k := testmodel.Pictures(tape, m.Config().Preprocess), referenceMasks(tape, m)
		y := m.Predict(tape, x, k)
		r.Check(t, "output", y)
		r.Check(t, "gradient", testmodel.Gradient(t, tape, y, x))
		loss := tape.Mean(m.Loss(tape, x, k), 0)
		r.Check(t, "loss", loss)
		r.Check(t, "loss.gradient", testmodel.Gradient(t, tape, loss, x))
	})
}

// Stored calibrations are bound to these, so they must never change.
func TestIDsArePinned(t *testing.T) {
	for name, want := range map[string]string{"mae": "27e98c11d4912154", realMAE: "2455c7a231c5b847"} {
		testmodel.EachReference(t, []string{name}, func(t *testing.T, r testmodel.Reference) {
			if got := testmodel.Load(t, mae.Load, r.Checkpoint, nn.Int8).ID(); got != want {
				t.Errorf("ID = %s, want %s", got, want)
			}
		})
	}
}

func TestInitGivesTheStockPositions(t *testing.T) {
	m := testmodel.Load(t, mae.Load, testmodel.Real(t, realMAE), nn.Int8)
	c := m.Config()
	for name, width := range map[string]int{"pos_embed": c.Encoder.Width, "decoder_pos_embed": c.Decoder.Width} {
		want, got := make([]float32, 197*width-5), make([]float32, 197*width-5)
		if m.Params().Read(name, 5, want) != nil || mae.Init(c, 1).Read(name, 5, got) != nil || !cmp.Equal(want, got, cmpopts.EquateApprox(0, 1e-5)) {
			t.Errorf("%s differs", name)
		}
	}
}

func TestTrainingReachesAllButThePositions(t *testing.T) {
	c, tape := testmodel.MAEConfig(), nn.NewTape(t.Context())
	m, err := mae.New(t.Context(), c, mae.Init(c, 1), nn.LoadOptions{Trainable: true})
	if err != nil {
		t.Fatal(err)
	}
	tape.Train(m.Params().All())
	if err := tape.Backward(m.Loss(tape, testmodel.Pictures(tape, c.Preprocess), referenceMasks(tape, m))); err != nil {
		t.Fatal(err)
	}
	for _, p := range m.Params().All() {
		if moved := slices.Max(tape.Grad(tape.Param(p)).Data) > 0; moved == strings.HasSuffix(p.Name(), "pos_embed") {
			t.Errorf("%s has a gradient: %v", p.Name(), moved)
		}
	}
}

func TestSaveKeepsBehaviourAndID(t *testing.T) {
	tape := nn.NewTape(t.Context())
	predict := func(m *mae.Model) []float32 {
		return m.Predict(tape, testmodel.Pictures(tape, m.Config().Preprocess), referenceMasks(tape, m)).Data
	}
	for _, p := range []nn.Precision{nn.F32, nn.BF16, nn.Int8} {
		m, dir := testmodel.Load(t, mae.Load, testmodel.Fixture("mae"), p), testmodel.SaveDir(t, p, "mae")
		if err := m.Save(dir); err != nil {
			t.Fatal(err)
		}
		again := testmodel.Load(t, mae.Load, os.DirFS(dir), p)
		if again.Config() != m.Config() || again.ID() != m.ID() || again.Precision() != p || !slices.Equal(predict(again), predict(m)) {
			t.Errorf("%v: the settings, the ID or the output changed", p)
		}
	}
}

func TestRefusalsNameTheCause(t *testing.T) {
	set := func(changes string) fs.FS { return testmodel.Edit("mae").Set("config.json", changes) }
	encoderOnly := func(name string) string {
		if name, ok := strings.CutPrefix(name, "vit."); ok {
			return name
		}
		return ""
	}
	for want, fsys := range map[string]fs.FS{
		"config.json: norm_pix_loss":                set(`{"norm_pix_loss": true}`),
		`config.json: hidden_act "relu"`:            set(`{"hidden_act": "relu"}`),
		"config.json: in the decoder, the width is": set(`{"decoder_hidden_size": 2000000000}`),
		"image_size [32 32]":                        set(`{"image_size": 32}`),
		"decoder.decoder_pred.weight is missing":    testmodel.Edit("mae").Rename(encoderOnly),
		`"vit" is not a masked autoencoder`:         testmodel.Fixture("vit"),
	} {
		if _, err := mae.Load(t.Context(), fsys, nn.LoadOptions{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

// No mask can both hide and show some of one patch.
func TestOnePatchIsRefused(t *testing.T) {
	c, tape := testmodel.MAEConfig(), nn.NewTape(t.Context())
	c.PatchSize = c.Preprocess.Width
	m, err := mae.New(t.Context(), c, mae.Init(c, 1), nn.LoadOptions{})
	if err == nil {
		m.Loss(tape, testmodel.Pictures(tape, c.Preprocess), m.RandomMasks(tape, 2, 0.5))
	}
	if err == nil || !strings.Contains(err.Error(), "one patch") {
		t.Errorf("got %v, want an error about the one patch", err)
	}
}
