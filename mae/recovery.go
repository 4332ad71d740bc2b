package mae

import (
	"errors"
	"fmt"
	"image"
	"slices"

	"github.com/vitshield/vitshield/nn"
)

// maxMasks bounds a Recovery's batch, and so its memory.
const maxMasks = 64

// A Recovery hides patches of an image and repaints them, to give a detector its second view. ViTGuard's code uses a Ratio of 0.5
// and two random masks. It is safe for concurrent use.
type Recovery struct {
	Model *Model
	Ratio float64 // the share of patches hidden
	Masks int     // the number of views, from 1 to 64
	// Full also repaints the visible patches, from the hidden ones, so that no original pixel is left.
	Full    bool
	Masking Masking
	// Saliency is the model, such as DINO, whose attention ranks the patches unless Masking is Random.
	Saliency nn.Model
}

// Validate reports why Restore would fail.
func (r Recovery) Validate() error {
	switch {
	case r.Model == nil:
		return errors.New("the recovery has no MAE")
	case r.Masks < 1 || r.Masks > maxMasks:
		return fmt.Errorf("the number of masks is %d, not from 1 to %d", r.Masks, maxMasks)
	case r.Masking > NonSalient:
		return maskingNames.Check(r.Masking)
	case r.Masking != Random && (r.Saliency == nil || r.Saliency.Info().Sites&nn.Probs == 0):
		return fmt.Errorf("%v masking needs a saliency model with attention maps, such as DINO", r.Masking)
	}
	_, err := r.Model.hiddenAt(r.Ratio)
	return err
}

// Restore maps one image, [1,H,W,3], to its views, [Masks,H,W,3]. Visible patches are untouched, and predictions are clamped to [0,1].
// It is differentiable for the masks that it draws from t.Rand().
//
// An image of another size than the model's is resized for it, and the predictions are resized back into the hidden regions.
func (r Recovery) Restore(t *nn.Tape, x nn.Tensor) nn.Tensor {
	err := r.Validate()
	if err == nil && (x.Dim(0) != 1 || x.Dim(-1) != 3 || len(x.Data) != x.Dim(1)*x.Dim(-2)*3) {
		err = fmt.Errorf("a recovery takes one image of shape [1 H W 3], not %v", x.Shape())
	}
	if err != nil {
		t.Fail(err)
		return t.Repeat(x, min(max(r.Masks, 1), maxMasks))
	}
	m, mark, size := r.Model, t.Mark(), image.Pt(x.Dim(2), x.Dim(1))
	k, small := r.masks(t, x), m.resizer.resize(t, x, m.Size())
	predicted := r.predict(t, small, k) // [masks, painted, 3·size²]
	count, painted := predicted.Dim(0), predicted.Dim(1)

	// rows says where each patch of each view comes from: the image's own patches are followed by the predictions.
	patches := m.Patches()
	rows := t.Ints(len(k.Order))
	for i, patch := range k.Order {
		mask, place := i/patches, i%patches
		if rows[mask*patches+patch] = patch; place < painted {
			rows[mask*patches+patch] = patches + mask*painted + place
		}
	}
	plain := nn.Patches{Size: m.config.PatchSize, Std: [3]float32{1, 1, 1}, ChannelsLast: true}
	predicted = t.Clamp(t.Add(t.Mul(predicted, m.std), m.mean), 0, 1).Reshape(1, count*painted, predicted.Dim(2))
	views := t.Gather(t.Concat(1, t.Patchify(small, plain), predicted), rows).Reshape(count, patches, predicted.Dim(2))
	views = t.Unpatchify(views, plain, m.Size().Y, m.Size().X)
	if size != m.Size() {
		views = m.paste(t, x, t.Clamp(m.resizer.resize(t, views, size), 0, 1), rows)
	}
	return t.Release(mark, t.Repeat(views, r.Masks/count))
}

// masks returns one mask where they would all be the same.
func (r Recovery) masks(t *nn.Tape, x nn.Tensor) Masks {
	if r.Masking == Random {
		return r.Model.RandomMasks(t, r.Masks, r.Ratio)
	}
	k := r.Model.masksInOrder(t, 1, r.Ratio)
	r.sortBySaliency(t, x, k.Order)
	return k
}

// predict returns the patches to paint, in the masks' order: the hidden ones, and then for a full recovery the others.
func (r Recovery) predict(t *nn.Tape, x nn.Tensor, k Masks) nn.Tensor {
	m, patches := r.Model, r.Model.Patches()
	if !r.Full {
		return m.Predict(t, x, k)
	}
	oneBatch := 2*k.Hidden == patches
	others := Masks{t.Ints(2 * len(k.Order))[:0], patches - k.Hidden}
	for order := range slices.Chunk(k.Order, patches) {
		if oneBatch {
			others.Order = append(others.Order, order...)
		}
		others.Order = appendComplement(others.Order, order, k.Hidden)
	}
	predicted := m.Predict(t, x, others)
	if oneBatch {
		return predicted.Reshape(len(k.Order)/patches, patches, predicted.Dim(2))
	}
	return t.Concat(1, m.Predict(t, x, k), predicted)
}

// paste returns views with the pixels of x wherever a pixel's centre lies in a patch that rows takes from the image itself.
func (m *Model) paste(t *nn.Tape, x, views nn.Tensor, rows []int) nn.Tensor {
	height, width, grid, patches := x.Dim(1), x.Dim(2), m.grid(), m.Patches()
	area := height * width
	pixels := t.Ints(views.Dim(0) * area)
	for i := range pixels {
		down, across := (2*(i%area/width)+1)*grid.Y/(2*height), (2*(i%width)+1)*grid.X/(2*width)
		if pixels[i] = area + i; rows[i/area*patches+down*grid.X+across] < patches {
			pixels[i] = i % area
		}
	}
	return t.Gather(t.Concat(0, x, views), pixels).Reshape(views.Dim(0), height, width, 3)
}
