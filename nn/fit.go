package nn

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"
)

// A BatchLoss returns one loss for each of some examples, shape [len(items)]. The tape is seeded, and is reset after each call.
// Failures go to t.Fail.
type BatchLoss func(t *Tape, items []int) Tensor

// FitOptions says how Fit trains. Start from DefaultFitOptions.
type FitOptions struct {
	// Epochs counts the passes over the examples, each in a new order.
	Epochs int
	// Batch is the number of examples in a step, and Chunk the most that the loss is given at once. Memory grows with Chunk alone.
	Batch, Chunk int
	// Adam holds the peak rate. Its decay applies to matrices, not to biases, gains or embeddings.
	Adam Adam
	// Warmup is the share of the steps over which the rate rises to its peak. It then falls along a cosine.
	Warmup float64
	// Clip, if not zero, limits the norm of the whole gradient.
	Clip float32
	// Seed fixes the order of the examples and the tape's draws.
	Seed uint64
	// Frozen, if set, picks parameters that are left as they are.
	Frozen func(*Param) bool
	// Schedule, if set, is told before each step what share of the steps is done, for a loss that changes on the way.
	Schedule func(done float64)
	// Progress, if set, is called after each step.
	Progress func(Progress)

	// State, if set, names a file that receives the weights and the optimiser's state each SaveEvery, on cancellation and
	// at the end.
	// If it exists, Fit resumes from it, and ends with the weights of a run that was never stopped. The caller removes it.
	State     string
	SaveEvery time.Duration
	// Data names the examples and the loss's own settings, so that a State made with others is refused.
	Data string
}

// DefaultFitOptions returns settings for a small model at the given peak rate.
func DefaultFitOptions(rate float32) FitOptions {
	return FitOptions{Epochs: 10, Batch: 32, Chunk: 8, Adam: DefaultAdam(rate), Warmup: 0.1, Clip: 1, SaveEvery: 5 * time.Minute}
}

// Validate returns an error if a setting is out of range.
func (o FitOptions) Validate() error {
	within := func(v, limit float32) bool { return v >= 0 && v < limit }
	switch a := o.Adam; {
	case o.Epochs < 1 || o.Batch < 1 || o.Chunk < 1:
		return fmt.Errorf("epochs, batch and chunk must be at least 1, not %d, %d and %d", o.Epochs, o.Batch, o.Chunk)
	case a.Rate == 0 || !within(a.Rate, math.MaxFloat32):
		return fmt.Errorf("the learning rate must be above 0, not %v", a.Rate)
	case !within(a.Decay*a.Rate, 1):
		return fmt.Errorf("the weight decay must be at least 0 and below 1/rate, not %v", a.Decay)
	case !within(a.Beta1, 1) || !within(a.Beta2, 1) || !(a.Epsilon > 0):
		return fmt.Errorf("the optimiser needs betas in [0,1) and a positive epsilon, not %v, %v and %v", a.Beta1, a.Beta2, a.Epsilon)
	case !(o.Warmup >= 0 && o.Warmup <= 1):
		return fmt.Errorf("the warm-up is a share of the steps, from 0 to 1, not %v", o.Warmup)
	case !(o.Clip >= 0):
		return fmt.Errorf("the gradient's limit must be at least 0, not %v", o.Clip)
	}
	return nil
}

// rate returns the learning rate of a step, counted from 0. No step has a rate of zero.
func (o FitOptions) rate(step, steps int) float32 {
	warm := int(o.Warmup * float64(steps))
	if step < warm {
		return o.Adam.Rate * float32(step+1) / float32(warm)
	}
	return o.Adam.Rate * float32(1+math.Cos(math.Pi*float64(step-warm)/float64(steps-warm))) / 2
}

// Progress describes a finished step.
type Progress struct {
	Step, Steps int     // Step counts from 1, and includes the steps of the run that was resumed
	Loss        float64 // the batch's mean, before the update
}

// ErrDiverged means that a loss or a gradient was NaN or infinite.
var ErrDiverged = errors.New("training diverged: try a lower learning rate")

// Fit lowers the mean loss of examples 0 to n−1 with AdamW. It changes ps, which must have been loaded as trainable, and which
// nothing else may use meanwhile. The result depends on neither the number of threads nor interruptions.
func Fit(ctx context.Context, ps *Params, n int, loss BatchLoss, o FitOptions) error {
	if err := o.Validate(); err != nil {
		return err
	}
	if n < 1 || o.Epochs > math.MaxInt32/n {
		return fmt.Errorf("can't train for %d epochs on %d examples", o.Epochs, n)
	}
	opt, err := newOptimizer(ps, o.Frozen)
	if err != nil {
		return err
	}
	r := fitRun{FitOptions: o, params: ps, start: ps.ID(), examples: n, loss: loss, optimizer: opt, tape: NewTape(ctx)}
	if err := r.resume(); err != nil {
		return err
	}
	err = r.run(ctx)
	if err == nil {
		_ = r.save() // only a caller who is stopped before it has used the weights would miss it
	} else if ctx.Err() != nil {
		err = errors.Join(err, r.save())
	}
	return errors.Join(err, ps.fill(context.WithoutCancel(ctx), ps)) // the ID follows the weights, however the run ended
}

// A fitRun is one call of Fit.
type fitRun struct {
	FitOptions
	params    *Params
	start     string // the ID of the first weights
	examples  int
	loss      BatchLoss
	optimizer *optimizer
	tape      *Tape

	done, saved int // steps
}

func (r *fitRun) stepsPerEpoch() int { return (r.examples-1)/r.Batch + 1 }
func (r *fitRun) steps() int         { return r.Epochs * r.stepsPerEpoch() }

func (r *fitRun) run(ctx context.Context) error {
	lastSave := time.Now()
	for r.done < r.steps() {
		epoch, first := r.done/r.stepsPerEpoch(), r.done%r.stepsPerEpoch()*r.Batch
		order := rand.New(rand.NewChaCha8(SeedFor(r.Seed, fmt.Sprint("epoch ", epoch)))).Perm(r.examples)
		for batch := range slices.Chunk(order[first:], r.Batch) {
			loss, err := r.step(ctx, batch)
			if err != nil {
				return err
			}
			if r.Progress != nil {
				r.Progress(Progress{r.done, r.steps(), loss})
			}
			if time.Since(lastSave) >= r.SaveEvery {
				if err := r.save(); err != nil {
					return err
				}
				lastSave = time.Now()
			}
		}
	}
	return nil
}

// step makes one update and returns the batch's loss. Beside an error, the weights are as they were.
func (r *fitRun) step(ctx context.Context, batch []int) (float64, error) {
	if r.Schedule != nil {
		r.Schedule(float64(r.done) / float64(r.steps()))
	}
	t, mean := r.tape, 0.0
	for lo := 0; lo < len(batch); lo += r.Chunk {
		items := batch[lo:][:min(r.Chunk, len(batch)-lo)]
		t.Reset(ctx)
		t.Seed(SeedFor(r.Seed, fmt.Sprint("step ", r.done, lo)))
		t.Train(r.optimizer.params)
		losses := r.loss(t, items)
		if err := t.Err(); err != nil {
			return 0, err
		}
		mustFit(len(losses.Data) == len(items), "Fit", losses.shape, shapeOf(len(items)))
		mean += float64(total(losses.Data)) / float64(len(batch))
		if err := t.Backward(t.Scale(losses, 1/float32(len(batch)))); err != nil {
			return 0, err
		}
		r.optimizer.collect(t, lo == 0, lo+len(items) == len(batch))
	}
	norm := r.optimizer.gradientNorm()
	if both := mean + norm; math.IsNaN(both) || math.IsInf(both, 0) {
		return 0, fmt.Errorf("step %d has loss %g and gradient norm %g: %w", r.done+1, mean, norm, ErrDiverged)
	}
	adam, scale := r.Adam, float32(1)
	adam.Rate = r.rate(r.done, r.steps())
	if r.Clip > 0 && float32(norm) > r.Clip {
		scale = r.Clip / float32(norm)
	}
	r.done++
	r.optimizer.update(adam, scale, r.done)
	return mean, nil
}
