package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"image"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/vitshield/vitshield"
	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/pixels"
	"github.com/vitshield/vitshield/vitshieldtest"
)

// brightness is a detector with no random draws: it flags a white image, and passes a black one.
type brightness struct{ during func(*nn.Tape) }

func (*brightness) Name() string { return "brightness" }

func (d *brightness) Score(e *detect.Evidence) nn.Tensor {
	d.during(e.Tape)
	return e.Tape.Mean(e.Input.Reshape(1, len(e.Input.Data)), 1)
}

// A rig is a service whose settings a test may change before its first request.
type rig struct {
	*service
	t            *testing.T
	detector     *brightness
	logged       bytes.Buffer
	black, white []byte
}

func newRig(t *testing.T) *rig {
	r := &rig{t: t, detector: &brightness{func(*nn.Tape) {}}}
	config := detect.Config{Model: vitshieldtest.Model(), Detectors: []detect.Detector{r.detector}}
	calibration, err := detect.Calibrate(t.Context(), config, vitshieldtest.Clean(19), detect.CalibrateOptions{FPR: 0.05})
	vitshieldtest.Check(t, err)
	guard, err := detect.New(config, calibration, detect.Options{FPR: 0.05, Workers: 8})
	vitshieldtest.Check(t, err)
	r.service = &service{
		guard: guard, log: slog.New(slog.NewJSONHandler(&r.logged, nil)), deadline: time.Minute,
		decoder: pixels.Decoder{MaxFileBytes: 1000, MaxPixels: 10_000},
		slots:   make(chan struct{}, 8), strikes: newStrikes(3, time.Hour),
	}
	dot := image.NewGray(image.Rect(0, 0, 1, 1))
	r.black = vitshieldtest.PNG(t, dot)
	dot.Pix[0] = 255
	r.white = vitshieldtest.PNG(t, dot)
	return r
}

func (r *rig) post(body []byte, status int) *httptest.ResponseRecorder {
	r.t.Helper()
	w := httptest.NewRecorder()
	r.ServeHTTP(w, httptest.NewRequest(http.MethodPost, "/label", bytes.NewReader(body)))
	if w.Code != status || status != http.StatusOK && w.Body.String() != http.StatusText(status)+"\n" {
		r.t.Errorf("got %d %q, want status %d and no detail", w.Code, w.Body, status)
	}
	return w
}

// hold starts n requests, and keeps them inside the guard until release is called.
func (r *rig) hold(n int, body []byte, status int) (release func()) {
	var inside, done sync.WaitGroup
	gate := make(chan struct{})
	inside.Add(n)
	r.detector.during = func(*nn.Tape) { inside.Done(); <-gate }
	for range n {
		done.Go(func() { r.post(body, status) })
	}
	inside.Wait()
	r.detector.during = func(*nn.Tape) {}
	return func() { close(gate); done.Wait() }
}

func TestScoresGoToTheLogAndNotToTheClient(t *testing.T) {
	r := newRig(t)
	want, err := nn.Classify(nn.NewTape(t.Context()), vitshieldtest.Model(), image.NewGray(image.Rect(0, 0, 1, 1)))
	vitshieldtest.Check(t, err)
	if got := r.post(r.black, http.StatusOK).Body.String(); got != fmt.Sprintf("{\"label\":%d,\"name\":%q}\n", want.Label, want.Name) {
		t.Errorf("the answer is %s, want the label and name of %+v alone", got, want)
	}
	r.post(r.white, http.StatusUnprocessableEntity)
	if !strings.Contains(r.logged.String(), `"p_value":0.05,"scores":{"brightness":`) {
		t.Errorf("the log lacks the scores:\n%s", &r.logged)
	}
}

func TestABlockedImageGetsTheAnswerAndTheStrikeOfAFlaggedOne(t *testing.T) {
	r := newRig(t)
	policy := detect.Policy{Block: []string{"cat"}, At: 1e-6} // the model gives any image that much
	guard, err := detect.New(r.guard.Config(), r.guard.Calibration(), detect.Options{FPR: 0.05, Policy: policy})
	vitshieldtest.Check(t, err)
	r.guard = guard
	for range 3 {
		r.post(r.black, http.StatusUnprocessableEntity)
	}
	r.post(r.black, http.StatusTooManyRequests)
	if !strings.Contains(r.logged.String(), `"reason":"class"`) {
		t.Errorf("the log lacks the reason:\n%s", &r.logged)
	}
}

func TestFailuresAreRefusedAndEarnNoStrike(t *testing.T) {
	r := newRig(t)
	r.post(nil, http.StatusBadRequest)
	r.post([]byte("no image"), http.StatusBadRequest)
	r.post(r.black[:len(r.black)/2], http.StatusBadRequest)
	r.post(append(bytes.Clone(r.black), make([]byte, 1000)...), http.StatusRequestEntityTooLarge)
	r.decoder.MaxFileBytes = 1 << 20
	r.post(vitshieldtest.PNG(t, image.NewGray(image.Rect(0, 0, 101, 100))), http.StatusRequestEntityTooLarge)
	r.post(vitshieldtest.PNG(t, image.NewGray(image.Rect(0, 0, 100, 100))), http.StatusOK)

	r.detector.during = func(t *nn.Tape) { t.Fail(errors.New("broken")) }
	r.post(r.black, http.StatusInternalServerError)
	r.deadline, r.detector.during = time.Millisecond, func(t *nn.Tape) { <-t.Context().Done() }
	r.post(r.black, http.StatusGatewayTimeout)
}

func TestAFullServiceSaysSoAtOnce(t *testing.T) {
	r := newRig(t)
	r.slots = make(chan struct{}, 2)
	release := r.hold(2, r.black, http.StatusOK)
	for range 5 {
		r.post(r.black, http.StatusServiceUnavailable)
	}
	release()
	r.post(r.black, http.StatusOK)
}

func TestRetriesAreLimitedEvenIfSentTogether(t *testing.T) {
	r := newRig(t)
	release := r.hold(3, r.white, http.StatusUnprocessableEntity)
	r.post(r.white, http.StatusTooManyRequests)
	release()
	if w := r.post(r.black, http.StatusTooManyRequests); w.Header().Get("Retry-After") == "" {
		t.Error("no Retry-After")
	}
}

func TestDriftIsLogged(t *testing.T) {
	r := newRig(t)
	r.strikes = newStrikes(100, time.Hour)
	for _, step := range []struct {
		body   []byte
		status int
		warns  bool
	}{{r.black, http.StatusOK, false}, {r.white, http.StatusUnprocessableEntity, true}} {
		for range 20 {
			r.post(step.body, step.status)
		}
		r.reportDrift()
		if strings.Contains(r.logged.String(), `"drift":{"checked":`) != step.warns {
			t.Errorf("want a warning: %t; the drift is %+v", step.warns, r.guard.Drift())
		}
	}
}

func TestASlowUploadTimesOut(t *testing.T) {
	r := newRig(t)
	r.deadline = 500 * time.Millisecond
	listener := httptest.NewUnstartedServer(nil).Listener
	ctx, stop := context.WithCancel(t.Context())
	var server sync.WaitGroup
	server.Go(func() { _ = r.serve(ctx, listener) })
	defer server.Wait()
	defer stop()

	body, never := io.Pipe()
	defer never.Close()
	response, err := http.Post("http://"+listener.Addr().String()+"/label", "image/png", io.MultiReader(bytes.NewReader(r.black[:10]), body))
	vitshieldtest.Check(t, err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusRequestTimeout {
		t.Errorf("got %s", response.Status)
	}
}

func TestRunServesABundleUntilItIsStopped(t *testing.T) {
	options := vitshield.Options{Bundle: vitshieldtest.BundleFolder(t)}
	ctx, stop := context.WithCancel(t.Context())
	logged, log := io.Pipe()
	go func() { log.CloseWithError(run(ctx, slog.New(slog.NewJSONHandler(log, nil)), "127.0.0.1:0", options)) }()
	lines := bufio.NewReader(logged)
	first, err := lines.ReadBytes('\n')
	vitshieldtest.Check(t, err)
	stopped := make(chan error)
	go func() { _, err := io.Copy(io.Discard, lines); stopped <- err }()

	var serving struct{ Address string }
	vitshieldtest.Check(t, json.Unmarshal(first, &serving))
	response, err := http.Post("http://"+serving.Address+"/label", "image/png", bytes.NewReader(vitshieldtest.PNG(t, vitshieldtest.Images(1, 2)[0])))
	vitshieldtest.Check(t, err)
	defer response.Body.Close()
	if code := response.StatusCode; code != http.StatusOK && code != http.StatusUnprocessableEntity { // the draws are secret
		t.Errorf("got %s, want a verdict", response.Status)
	}
	stop()
	vitshieldtest.Check(t, <-stopped)
}
