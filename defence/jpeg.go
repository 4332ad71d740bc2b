package defence

import (
	"fmt"
	"strings"

	"github.com/vitshield/vitshield/internal/damage"
	"github.com/vitshield/vitshield/internal/kernel"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/pixels"
)

type compressed struct {
	nn.Model
	info    nn.Info
	quality int
}

// JPEG returns m behind a JPEG round trip of its input, after the resize and crop, at a quality from 1 to 100. Gradients pass
// straight through the compression (Athalye et al., 2018), so that an attack on the result is a fair one.
func JPEG(m nn.Model, quality int) (nn.Model, error) {
	if quality < 1 || quality > 100 {
		return nil, fmt.Errorf("JPEG quality %d: give 1 to 100", quality)
	}
	info := m.Info()
	info.Hooks = strings.TrimSpace(fmt.Sprintf("%s jpeg:%d", info.Hooks, quality))
	return &compressed{m, info, quality}, nil
}

func (m *compressed) Info() nn.Info { return m.info }

func (m *compressed) Forward(t *nn.Tape, x nn.Tensor, p nn.Probe) nn.Tensor {
	y := t.Empty(x.Shape()...)
	for i := 0; i < x.Dim(0) && t.Err() == nil; i++ {
		t.Fail(m.roundTrip(y.Item(i), nn.ImageOf(x, i)))
	}
	return m.Model.Forward(t, t.Custom(y, func(grad []float32, to [][]float32) { kernel.Add(to[0], to[0], grad) }, x), p)
}

func (m *compressed) roundTrip(dst []float32, img *pixels.Image) error {
	if err := pixels.Validate(img); err != nil {
		return err
	}
	decoded, err := damage.JPEG(m.quality)(img.Round(), nil)
	if err == nil {
		copy(dst, pixels.FromImage(decoded).Pix)
	}
	return err
}
