package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"

	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/pixels"
)

// A served model is an nn.Model that another runtime computes. It takes "pixels", [B,H,W,3] in [0,1], normalises them itself,
// and gives "logits" and "features", which are what its classifier reads.
type served struct {
	URL string `json:"url"`
	// ID must change whenever the served weights do: it is all that ties a calibration to them.
	ID         string            `json:"id"`
	Preprocess pixels.Preprocess `json:"preprocess"`
	Classes    []string          `json:"classes"`
	Features   int               `json:"features"`
}

func (m *served) Info() nn.Info {
	return nn.Info{ID: m.ID, Preprocess: m.Preprocess, Classes: m.Classes, Sites: nn.Pooled, ReadOnly: true}
}

func (m *served) Forward(t *nn.Tape, x nn.Tensor, p nn.Probe) nn.Tensor {
	logits, features := t.Empty(x.Dim(0), len(m.Classes)), t.Empty(x.Dim(0), m.Features)
	if t.Err() == nil {
		t.Fail(m.infer(t.Context(), x, map[string]nn.Tensor{"logits": logits, "features": features}))
	}
	// An op with no backward makes a gradient attack fail with an error. A zero gradient would pass for robustness.
	p.Tap(t, nn.Site{Kind: nn.Pooled}, t.Custom(features, nil, x))
	return t.Custom(logits, nil, x)
}

// A tensor and a message are those of the Open Inference Protocol, in JSON.
type (
	tensor struct {
		Name     string    `json:"name"`
		Shape    []int     `json:"shape"`
		Datatype string    `json:"datatype"`
		Data     []float32 `json:"data"`
	}
	message struct {
		Inputs  []tensor `json:"inputs,omitempty"`
		Outputs []tensor `json:"outputs,omitempty"`
	}
)

// infer fills the outputs. For a runtime in this process, it is the one function to replace.
func (m *served) infer(ctx context.Context, x nn.Tensor, outputs map[string]nn.Tensor) error {
	body, err := json.Marshal(message{Inputs: []tensor{{"pixels", x.Shape(), "FP32", x.Data}}})
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, m.URL, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		reason, _ := io.ReadAll(io.LimitReader(response.Body, 200))
		return fmt.Errorf("%s: %s: %q", m.URL, response.Status, reason)
	}
	var answer message
	if err := json.NewDecoder(response.Body).Decode(&answer); err != nil {
		return fmt.Errorf("%s: %w", m.URL, err)
	}
	for name, into := range outputs {
		i := slices.IndexFunc(answer.Outputs, func(o tensor) bool { return o.Name == name })
		if i < 0 || len(answer.Outputs[i].Data) != len(into.Data) {
			return fmt.Errorf("%s gave no output %q of shape %v", m.URL, name, into.Shape())
		}
		copy(into.Data, answer.Outputs[i].Data)
	}
	return nil
}
