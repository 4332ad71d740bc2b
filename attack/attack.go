// Package attack makes adversarial images, to measure how well a classifier and its defences stand up to them.
//
// An attack is a plain struct, and its constructor gives the published settings. [Table] builds one from words such
// as "pgd:eps=2/255". [Run] attacks one image and judges the 8-bit result as a file on disk would be judged; Perturb works on a batch of
// unrounded model inputs, as adversarial training does.
//
// Pixels are in [0,1], and budgets are in the same units. Attacks know no architecture: they work on any [nn.Model], hooked ones
// included. They hold no state, so one attack can serve many goroutines, each with its own tape.
package attack

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/vitshield/vitshield/internal/kernel"
	"github.com/vitshield/vitshield/internal/setting"
	"github.com/vitshield/vitshield/nn"
)

// An Attack looks for images that a model gets wrong.
type Attack interface {
	// Perturb writes adversarial versions of x, which is [B,H,W,3] in [0,1] with true labels y, to dst, which has the same shape
	// and other memory. It draws from t.Rand, stops when the tape is cancelled, and leaves nothing on the tape.
	Perturb(t *nn.Tape, dst nn.Tensor, m nn.Model, x nn.Tensor, y []int) error
}

// A Goal is what counts as a valid and successful result. The zero value allows any change, and asks for any wrong label.
type Goal struct {
	// Eps, unless it is zero, bounds the Norm of the change.
	Eps  float32
	Norm Norm
	// Targeted asks for the label Target.
	Targeted bool
	Target   int
}

// GoalOf returns the result of a's method Goal, or the zero Goal if it has none. [Run] holds an attack to its goal.
func GoalOf(a Attack) Goal { return goalOf(a) }

func goalOf(a any) Goal {
	if g, ok := a.(interface{ Goal() Goal }); ok {
		return g.Goal()
	}
	return Goal{}
}

// Identity returns the result of a's method Identity: a name that two attacks share only if they do the same. It is empty
// for an attack that lacks the method or holds a function, and the images of such an attack must never be reused.
func Identity(a Attack) string { return setting.OwnIdentity(a) }

// ErrBadGradient means that the gradient was not finite, or was zero throughout. That is a fault of the attack, and no sign of
// a robust model: try one that needs no gradient, such as [Square].
var ErrBadGradient = errors.New("the attack had no usable gradient, which doesn't show that the model is robust")

// begin checks Perturb's arguments, and copies x to dst.
func begin(dst nn.Tensor, m nn.Model, x nn.Tensor, y []int) (*scene, error) {
	s := sceneOf(m)
	want := []int{len(y), s.info.Preprocess.Height, s.info.Preprocess.Width, 3}
	if s.at == AtFile {
		want[1], want[2] = s.file.Rect.Dy(), s.file.Rect.Dx()
	}
	if !slices.Equal(x.Shape(), want) || !slices.Equal(dst.Shape(), want) {
		return nil, fmt.Errorf("the images have shape %v and the destination %v, but both must be %v", x.Shape(), dst.Shape(), want)
	}
	if &dst.Data[0] == &x.Data[0] {
		return nil, errors.New("the destination must not be the images' own memory")
	}
	for _, label := range y {
		if err := checkClass(s.info, "label", label); err != nil {
			return nil, err
		}
	}
	if len(s.info.Classes) < 2 {
		return nil, errors.New("the model has one class, so no answer of it is wrong")
	}
	const roundOff = 1e-5
	for i, v := range x.Data {
		if !(v >= -roundOff && v <= 1+roundOff) {
			return nil, fmt.Errorf("the pixel value %g is not in [0,1]: pass images without normalisation, which the model applies", v)
		}
		dst.Data[i] = clamp(v, 0, 1)
	}
	return s, nil
}

func checkClass(info nn.Info, what string, class int) error {
	if len(info.Classes) == 0 {
		return nn.ErrHeadless
	}
	if class < 0 || class >= len(info.Classes) {
		return fmt.Errorf("the %s %d is not one of the model's classes, 0 to %d", what, class, len(info.Classes)-1)
	}
	return nil
}

// A job is one image under attack. Both tensors are [1,H,W,3], and adv starts as a copy of clean.
type job struct {
	*scene
	t          *nn.Tape
	adv, clean nn.Tensor
	label      int
}

// eachImage is Perturb for the attacks in which every image takes its own course.
func eachImage(t *nn.Tape, dst nn.Tensor, m nn.Model, x nn.Tensor, y []int, attack func(job) error) error {
	s, err := begin(dst, m, x, y)
	if err != nil {
		return err
	}
	item := func(batch nn.Tensor, i int) nn.Tensor { return nn.FromSlice(batch.Item(i), 1, x.Dim(1), x.Dim(2), 3) }
	for i := 0; i < len(y) && err == nil; i++ {
		mark := t.Mark()
		err = attack(job{s, t, item(dst, i), item(x, i), y[i]})
		t.Rewind(mark)
	}
	if t.Err() != nil {
		return t.Err()
	}
	return err
}

// slopes takes gradients, and notices when they are of no use.
type slopes struct{ taken, nonzero bool }

// of returns the gradient of loss for x, which lives until the next one is taken.
func (s *slopes) of(t *nn.Tape, loss, x nn.Tensor) (nn.Tensor, error) {
	if err := t.Backward(loss); err != nil {
		return nn.Tensor{}, err
	}
	grad := t.Grad(x)
	if squares := float64(kernel.Dot(grad.Data, grad.Data)); math.IsNaN(squares) || math.IsInf(squares, 0) {
		return nn.Tensor{}, fmt.Errorf("%w: it is not finite", ErrBadGradient)
	}
	s.taken, s.nonzero = true, s.nonzero || slices.ContainsFunc(grad.Data, func(g float32) bool { return g != 0 })
	return grad, nil
}

// err reports a run in which every gradient was zero. Some may be, once a loss saturates.
func (s *slopes) err() error {
	if s.taken && !s.nonzero {
		return fmt.Errorf("%w: it is zero", ErrBadGradient)
	}
	return nil
}

// positive returns an error unless a setting is finite and above zero.
func positive[T int | float32](name string, v T) error {
	if f := float64(v); f <= 0 || math.IsNaN(f) || math.IsInf(f, 0) {
		return fmt.Errorf("%s must be above zero, not %v", name, v)
	}
	return nil
}
