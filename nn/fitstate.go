package nn

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/vitshield/vitshield/internal/atomicfile"
	"github.com/vitshield/vitshield/weights"
)

// A state file is safetensors: each trained parameter with its two moments, and as metadata the run's settings, the
// step and a checksum. The first version has no checksum.
const stateFormat, firstStateFormat = "vitshield-training-state/2", "vitshield-training-state/1"

// settings is what a resumed run must share with the one that was stopped.
func (r *fitRun) settings() map[string]string {
	return map[string]string{
		"epochs":           fmt.Sprint(r.Epochs),
		"batch":            fmt.Sprint(r.Batch),
		"chunk":            fmt.Sprint(r.Chunk),
		"optimiser":        fmt.Sprintf("%+v", r.Adam),
		"warm-up":          fmt.Sprint(r.Warmup),
		"gradient limit":   fmt.Sprint(r.Clip),
		"seed":             fmt.Sprint(r.Seed),
		"precision":        r.params.precision.String(),
		"starting weights": r.start,
		"trained tensors":  fmt.Sprint(len(r.optimizer.params)),
		"examples":         fmt.Sprint(r.examples),
		"data":             r.Data,
	}
}

// stateOf names the tensors that are stored for a parameter.
func (r *fitRun) stateOf(p *Param) map[string][]float32 {
	s := r.optimizer.states[p]
	return map[string][]float32{"value/" + p.name: p.data, "mean/" + p.name: s.mean, "square/" + p.name: s.square}
}

// checksum covers the step and every stored value. The settings need none, since they are compared.
func (r *fitRun) checksum() string {
	hash := sha256.New()
	fmt.Fprint(hash, r.done)
	for _, p := range r.optimizer.params {
		s := r.optimizer.states[p]
		for _, values := range [][]float32{p.data, s.mean, s.square} {
			_ = binary.Write(hash, binary.LittleEndian, values) // a hash takes every write
		}
	}
	return fmt.Sprintf("%x", hash.Sum(nil))
}

func (r *fitRun) save() error {
	if r.State == "" || r.saved == r.done {
		return nil
	}
	var tensors []weights.Tensor
	for _, p := range r.optimizer.params {
		state := r.stateOf(p)
		for _, name := range slices.Sorted(maps.Keys(state)) {
			tensors = append(tensors, weights.Tensor{Name: name, Shape: p.Shape(), Read: func(offset int, dst []float32) error {
				copy(dst, state[name][offset:])
				return nil
			}})
		}
	}
	metadata := r.settings()
	metadata["format"], metadata["step"] = stateFormat, strconv.Itoa(r.done)
	metadata["checksum"] = r.checksum()
	if err := atomicfile.Write(r.State, func(w io.Writer) error { return weights.Write(w, tensors, metadata) }); err != nil {
		return fmt.Errorf("saving the training state: %w", err)
	}
	r.saved = r.done
	return nil
}

func (r *fitRun) resume() error {
	if _, err := os.Stat(r.State); r.State == "" || errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err := r.load(); err != nil {
		return fmt.Errorf("can't resume from %s (remove it to start again): %w", r.State, err)
	}
	return nil
}

func (r *fitRun) load() error {
	file, err := weights.OpenFile(os.DirFS(filepath.Dir(r.State)), filepath.Base(r.State))
	if err != nil {
		return err
	}
	defer file.Close()
	stored, wanted := file.Metadata(), r.settings()
	if stored["format"] != stateFormat && stored["format"] != firstStateFormat {
		return fmt.Errorf("its format is %q, not %q", stored["format"], stateFormat)
	}
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		if stored[name] != wanted[name] {
			return fmt.Errorf("it was made with %s %q, not %q", name, stored[name], wanted[name])
		}
	}
	if r.done, err = strconv.Atoi(stored["step"]); err != nil || r.done < 0 || r.done > r.steps() {
		return fmt.Errorf("its step %q is not one of the run's %d", stored["step"], r.steps())
	}
	r.saved = r.done
	for _, p := range r.optimizer.params {
		for name, values := range r.stateOf(p) {
			if err := file.Read(name, 0, values); err != nil {
				return err
			}
		}
		p.forgetTransposed()
	}
	sum, hasSum := stored["checksum"]
	if (hasSum || stored["format"] == stateFormat) && sum != r.checksum() {
		return errors.New("it is damaged: its checksum doesn't match")
	}
	return r.params.fill(r.tape.ctx, r.params)
}
