package checkpoint

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"reflect"
	"regexp"
	"slices"

	"github.com/vitshield/vitshield/internal/imagenet"
	"github.com/vitshield/vitshield/internal/jsonfile"
	"github.com/vitshield/vitshield/pixels"
)

// Timm is the content of a timm config.json.
type Timm struct {
	Architecture string
	// Args holds the model_args that override the architecture's own, other than the image size and the number of classes.
	Args map[string]any
	// Size is the image size that the model is built for, if the file decides it. It differs from the input's only with
	// dynamic_img_size.
	Size    Pair
	Pool    string // the global_pool that the file notes, if any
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
	FixedSize bool          `json:"fixed_input_size"`

	// timm keeps these here once it has loaded and saved a model.
	Labels       labels            `json:"label_names,omitempty"`
	Descriptions map[string]string `json:"label_descriptions,omitempty"`
	LabelOffset  int               `json:"label_offset,omitempty"`
}

// ReadTimm reads a folder's timm config.json.
func ReadTimm(fsys fs.FS) (Timm, error) { return ReadConfig(fsys, parseTimm) }

func parseTimm(text []byte) (Timm, error) {
	f := timmFile{Data: timmData{
		InputSize: [3]int{3, 224, 224}, Filter: pixels.Bicubic, CropShare: 0.875, CropMode: "center",
		Mean: imageNetMean, Std: imageNetStd, Classes: imagenet.Count,
	}}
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
	if f.Data.LabelOffset > 0 {
		return Timm{}, errors.New("label_offset is not supported")
	}
	size, dynamic := extra.Args.Size, isSet(f.Args["dynamic_img_size"])
	if size == (Pair{}) && f.Data.FixedSize && !dynamic {
		size = Pair(f.Data.InputSize[1:])
	}
	if size != (Pair{}) && !dynamic {
		f.Data.InputSize[1], f.Data.InputSize[2] = size[0], size[1]
	}
	delete(f.Args, "img_size")
	delete(f.Args, "num_classes")
	in, inputErr := f.Data.input()
	classes, err := f.classes(*cmp.Or(extra.Args.Classes, f.Classes, &f.Data.Classes))
	return Timm{f.Architecture, f.Args, size, f.Pool, in, classes}, cmp.Or(inputErr, err)
}

// Follow applies the model_args to args, a struct that holds the architecture's own. Any key that args lacks must be
// one that only training reads, or have the value that fixed gives it.
func (c Timm) Follow(args any, fixed map[string]any) error {
	var followed map[string]any
	if err := Convert(args, &followed); err != nil {
		return err
	}
	for _, key := range slices.Sorted(maps.Keys(c.Args)) {
		_, known := followed[key]
		value := c.Args[key]
		if !known && value != nil && !trainingArg.MatchString(key) && !reflect.DeepEqual(value, fixed[key]) {
			return fmt.Errorf("%s = %v, an argument of %s, is not supported", key, value, c.Architecture)
		}
	}
	return Convert(c.Args, args)
}

var trainingArg = regexp.MustCompile(`drop_\w*rate$|^(weight_init|fix_init|zero_init_last)$`)

// CheckPool compares the pooling that the model is built with to the file's note of it, which timm itself doesn't read.
func (c Timm) CheckPool(built string) error {
	if c.Pool != "" && c.Pool != built {
		return fmt.Errorf("global_pool %q is at odds with the %q that timm gives %s: put the right one in model_args too",
			c.Pool, built, c.Architecture)
	}
	return nil
}

func (f timmFile) classes(count int) ([]string, error) {
	if len(f.Labels) == 0 && count == f.Data.Classes {
		f.Labels = f.Data.Labels
	}
	if len(f.Descriptions) == 0 {
		f.Descriptions = f.Data.Descriptions
	}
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

// Files returns the config.json. It can express only a crop that timm's rounding gives, and never OnWhite.
func (c Timm) Files() (Files, error) {
	p, count := c.Input.Preprocess, len(c.Classes)
	d := timmData{
		InputSize: [3]int{3, p.Height, p.Width}, Filter: p.Filter, CropMode: "squash",
		Mean: c.Input.Mean, Std: c.Input.Std, Classes: count,
	}
	if p.ShortSide != 0 {
		d.CropMode = "center"
	}
	resized := cmp.Or(p.ShortSide, p.ResizeHeight, p.Height)
	if d.CropShare = float64(p.Height) / float64(resized); Floor(float64(p.Height)/d.CropShare) < resized {
		d.CropShare = math.Nextafter(d.CropShare, 0)
	}
	files := Files{}
	return files, files.Add(ConfigFile, struct {
		timmFile
		Labels []string `json:"label_names,omitempty"`
	}{timmFile{Architecture: c.Architecture, Classes: &count, Pool: c.Pool, Args: c.Args, Data: d}, c.Classes})
}
