package detect

import (
	"context"
	"image"
	"sync"

	"github.com/vitshield/vitshield/nn"
)

// A workspace is the memory of one check, kept for the next.
type workspace struct {
	tape     nn.Tape
	evidence Evidence
	row      []float32
	check    check
}

// start resets the workspace for an image. A bad image fails the tape.
func (w *workspace) start(ctx context.Context, c Config, img image.Image) *Evidence {
	w.tape.Reset(ctx)
	w.evidence.reset(c, &w.tape, img, w.tape.Input(img, c.Model.Info().Preprocess))
	return &w.evidence
}

// workspaces bounds the checks in progress, and so the memory. It hands out the workspace that was used last, so that one caller
// needs only one. A sync.Pool would lose them at each collection.
type workspaces struct {
	turns chan struct{}
	mu    sync.Mutex
	free  []*workspace
}

func (p *workspaces) acquire(ctx context.Context) (*workspace, error) {
	select {
	case p.turns <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.free) == 0 {
		return new(workspace), nil
	}
	w := p.free[len(p.free)-1]
	p.free = p.free[:len(p.free)-1]
	return w, nil
}

func (p *workspaces) release(w *workspace) {
	w.evidence.Image = nil // it may be huge
	w.check = check{}
	p.mu.Lock()
	p.free = append(p.free, w)
	p.mu.Unlock()
	<-p.turns
}
