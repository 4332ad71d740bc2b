package main

import (
	"encoding/json"
	"errors"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/vitshield/vitshield/attack"
	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/vitshieldtest"
)

// serve stands in for the other runtime, with the tiny classifier.
func serve(t *testing.T) *served {
	model := vitshieldtest.Model()
	mux := http.NewServeMux()
	mux.HandleFunc("POST /infer", func(w http.ResponseWriter, r *http.Request) {
		var request message
		if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
			t.Error(err)
			return
		}
		tape, in := nn.NewTape(r.Context()), request.Inputs[0]
		trace := tape.Trace(nn.Pooled)
		logits := model.Forward(tape, nn.FromSlice(in.Data, in.Shape...), nn.Probe{Hook: trace})
		features := trace.At(nn.Pooled, 0)
		_ = json.NewEncoder(w).Encode(message{Outputs: []tensor{
			{"features", features.Shape(), "FP32", features.Data}, {"logits", logits.Shape(), "FP32", logits.Data},
		}})
	})
	server, config := httptest.NewServer(mux), model.Config()
	t.Cleanup(server.Close)
	return &served{URL: server.URL + "/infer", ID: "tiny-1", Preprocess: config.Preprocess, Classes: config.Classes, Features: config.Width}
}

func TestAServedModelScoresAsALocalOneAndFailsClosed(t *testing.T) {
	text, err := json.Marshal(serve(t))
	vitshieldtest.Check(t, err)
	file := filepath.Join(t.TempDir(), "model.json")
	vitshieldtest.Check(t, os.WriteFile(file, text, 0o666))
	remote, err := newGuard(t.Context(), file, vitshieldtest.Folder(t, vitshieldtest.Images(99, 1)))
	vitshieldtest.Check(t, err)
	local, err := detect.Open(os.DirFS(vitshieldtest.BundleFolder(t)))
	vitshieldtest.Check(t, err)

	photos := vitshieldtest.Images(5, 2)
	for _, photo := range photos {
		got, err := remote.CheckSeeded(t.Context(), photo, new(nn.Seed))
		vitshieldtest.Check(t, err)
		want, err := local.CheckSeeded(t.Context(), photo, new(nn.Seed))
		vitshieldtest.Check(t, err)
		if got.Label != want.Label || want.Scores["angle_final"] == 0 || math.Abs(got.Scores["angle_final"]-want.Scores["angle_final"]) > 1e-3 {
			t.Errorf("served %+v, local %+v", got, want)
		}
	}

	model := remote.Config().Model.(*served)
	for want, change := range map[string]func(){"404": func() { model.URL += "x" }, `"features"`: func() { model.Features++ }} {
		before := *model
		change()
		if verdict, err := remote.Check(t.Context(), photos[0]); verdict.Passed() || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %+v and the error %v, want %s", verdict, err, want)
		}
		*model = before
	}
}

func TestAGradientAttackIsAnErrorAndNoSignOfRobustness(t *testing.T) {
	_, err := attack.Run(nn.NewTape(t.Context()), attack.NewPGD(8.0/255), serve(t), vitshieldtest.Images(1, 2)[0], -1, attack.AtInput)
	if !errors.Is(err, nn.ErrNotDifferentiable) {
		t.Errorf("the error is %v", err)
	}
}
