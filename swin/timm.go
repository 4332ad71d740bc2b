package swin

import (
	"cmp"
	"errors"
	"io/fs"
	"regexp"
	"strconv"

	"github.com/vitshield/vitshield/internal/checkpoint"
)

var timmName = regexp.MustCompile(`^swin_(tiny|small|base|large)_patch4_window(7|12)_(?:224|384)$`)

// timmSizes holds the first stage's width and the third stage's blocks. A head is always 32 wide.
var timmSizes = map[string][2]int{"tiny": {96, 6}, "small": {96, 18}, "base": {128, 18}, "large": {192, 18}}

// timmFixed holds the value that each of timm's other arguments must keep.
var timmFixed = map[string]any{
	"in_chans": 3.0, "global_pool": "avg", "always_partition": false, "strict_img_size": true, "dynamic_img_size": false,
}

func timmShape(name string) shape {
	s, parts := tinyShape(), timmName.FindStringSubmatch(name)
	s.Width, s.Layers[2] = timmSizes[parts[1]][0], timmSizes[parts[1]][1]
	s.Window, _ = strconv.Atoi(parts[2]) // the pattern holds digits
	for i := range s.Heads {
		s.Heads[i] = s.Width << i / 32
	}
	return s
}

func readTimm(fsys fs.FS) (Config, error) {
	f, err := checkpoint.ReadTimm(fsys)
	if err != nil {
		return Config{}, err
	}
	s := timmShape(f.Architecture)
	argsErr := f.Follow(&s, timmFixed)
	c, err := s.config(f.Input)
	c.Epsilon, c.Classes, c.Timm = mergeEpsilon, f.Classes, f.Architecture
	if err := cmp.Or(argsErr, err, f.CheckPool("avg"), c.Validate()); err != nil {
		return c, checkpoint.InConfig(err)
	}
	// timm pads and shifts other grids in its own way.
	for i := range c.Layers {
		grid := c.stage(i).Grid
		if grid.X%c.Window != 0 || grid.Y%c.Window != 0 || (grid.X == c.Window) != (grid.Y == c.Window) {
			return c, checkpoint.InConfig(errors.New("an input_size or img_size that windows of window_size don't tile evenly is not supported"))
		}
	}
	return c, nil
}

func timmFiles(c Config) (checkpoint.Files, error) {
	args := map[string]any{"img_size": checkpoint.Pair{c.Preprocess.Height, c.Preprocess.Width}}
	if err := checkpoint.Convert(c.shape(), &args); err != nil {
		return nil, err
	}
	return checkpoint.Timm{Architecture: c.Timm, Args: args, Pool: "avg", Input: c.input(), Classes: c.Classes}.Files()
}
