package mae

import (
	"math"

	"github.com/vitshield/vitshield/nn"
)

// Init returns fresh weights for New: the fixed sines and cosines that an MAE has for positions, and nn.Init's values for the rest.
func Init(c Config, seed uint64) nn.Source { return initialiser{nn.Init(seed, nn.FanIn), c} }

type initialiser struct {
	nn.Source
	config Config
}

func (in initialiser) Read(name string, offset int, dst []float32) error {
	c := in.config
	width := map[string]int{"pos_embed": c.Encoder.Width, "decoder_pos_embed": c.Decoder.Width}[name]
	if width == 0 {
		return in.Source.Read(name, offset, dst)
	}
	// A position is sines and then cosines of its column, and the same of its row. The class token's is zero.
	across, quarter := c.Preprocess.Width/c.PatchSize, (width+3)/4
	for i := range dst {
		patch, channel := (offset+i)/width-1, (offset+i)%width
		if patch < 0 {
			dst[i] = 0
			continue
		}
		place := [2]int{patch % across, patch / across}[channel/quarter/2]
		sin, cos := math.Sincos(float64(place) * math.Pow(10000, -float64(channel%quarter)/float64(quarter)))
		dst[i] = float32([2]float64{sin, cos}[channel/quarter%2])
	}
	return nil
}
