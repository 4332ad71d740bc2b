package checkpoint

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"

	"github.com/vitshield/vitshield/internal/imagenet"
	"github.com/vitshield/vitshield/internal/jsonfile"
	"github.com/vitshield/vitshield/pixels"
)

// Timm is the content of a timm config.json.
type Timm struct {
	Architecture string
	// Args holds the model_args that override the architecture's own, other than the image size and the number of classes.
	Args    map[string]any
	Pool    string // global_pool, if the file gives it
	Input   Input
	Classes []string
}

type timmFile struct {
	Architecture string            `json:"architecture"`
	Classes      *int              `json:"num_classes"`
	Pool         string            `json:"global_pool,omitempty"`
	Labels       labels            `json:"label_names,omitempty"`
	Descriptions map[string]string `json:"label_descriptions,omitempty"`
	Args         map[string]any    `json:"model_args,omitempty"`
	Data         timmData          `json:"pretrained_cfg"`
}

type timmData struct {
	InputSize [3]int        `json:"input_size"` // channels, height, width
	Filter    pixels.Filter `json:"interpolation"`
	CropShare float64       `json:"crop_pct"`
	CropMode  string        `json:"crop_mode"`
	Mean      channels      `json:"mean"`
	Std       channels      `json:"std"`
	Classes   int           `json:"num_classes"`
}

// ParseTimm reads the text of a timm config.json.
func ParseTimm(text []byte) (Timm, error) {
	f := timmFile{Data: timmData{[3]int{3, 224, 224}, pixels.Bicubic, 0.875, "center", imageNetMean, imageNetStd, imagenet.Count}}
	var extra struct {
		Data json.RawMessage `json:"pretrained_cfg"`
		Args struct {
			Size    Pair `json:"img_size"`
			Classes *int `json:"num_classes"`
		} `json:"model_args"`
	}
	if err := cmp.Or(jsonfile.Unmarshal(text, &f), jsonfile.Unmarshal(text, &extra)); err != nil {
		return Timm{}, err
	}
	if extra.Data == nil {
		return Timm{}, errors.New("it has no pretrained_cfg, which holds the model's resize, mean and std")
	}
	if size := extra.Args.Size; size != (Pair{}) {
		f.Data.InputSize[1], f.Data.InputSize[2] = size[0], size[1]
	}
	delete(f.Args, "img_size")
	delete(f.Args, "num_classes")
	in, inputErr := f.Data.input()
	classes, err := f.classes(*cmp.Or(extra.Args.Classes, f.Classes, &f.Data.Classes))
	return Timm{f.Architecture, f.Args, f.Pool, in, classes}, cmp.Or(inputErr, err)
}

func (f timmFile) classes(count int) ([]string, error) {
	if count == imagenet.Count && len(f.Labels) == 0 {
		return imagenet.Names(), nil
	}
	names, err := f.Labels.list(count)
	for i, name := range names {
		names[i] = cmp.Or(f.Descriptions[name], name)
	}
	return names, err
}

func (d timmData) input() (Input, error) {
	p := pixels.Preprocess{Height: d.InputSize[1], Width: d.InputSize[2], Filter: d.Filter, RoundCrop: true}
	height, width := Floor(float64(p.Height)/d.CropShare), Floor(float64(p.Width)/d.CropShare)
	switch {
	case d.InputSize[0] != 3:
		return Input{}, fmt.Errorf("input_size %v is not supported: it must have 3 channels", d.InputSize)
	case !(d.CropShare > 0 && d.CropShare <= 1):
		return Input{}, fmt.Errorf("crop_pct %g is not supported: it must be above 0 and at most 1", d.CropShare)
	case d.CropMode == "squash":
		p.ResizeHeight, p.ResizeWidth = height, width
	case d.CropMode == "center" && height == width:
		p.ShortSide = height
	default:
		return Input{}, fmt.Errorf("crop_mode %q is not supported for input_size %v", d.CropMode, d.InputSize)
	}
	in := Input{Plain(p), d.Mean, d.Std}
	return in, in.Validate()
}

// File returns the content of a config.json. It can express only a crop that timm's rounding gives.
func (c Timm) File() any {
	p, count := c.Input.Preprocess, len(c.Classes)
	d := timmData{[3]int{3, p.Height, p.Width}, p.Filter, 1, "squash", c.Input.Mean, c.Input.Std, count}
	if p.ShortSide != 0 {
		d.CropMode = "center"
	}
	resized := cmp.Or(p.ShortSide, p.ResizeHeight, p.Height)
	if d.CropShare = float64(p.Height) / float64(resized); Floor(float64(p.Height)/d.CropShare) < resized {
		d.CropShare = math.Nextafter(d.CropShare, 0)
	}
	return struct {
		timmFile
		Labels []string `json:"label_names,omitempty"`
	}{timmFile{Architecture: c.Architecture, Classes: &count, Pool: c.Pool, Args: c.Args, Data: d}, c.Classes}
}
