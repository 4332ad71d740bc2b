package checkpoint

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"slices"
	"strings"

	"github.com/vitshield/vitshield/internal/jsonfile"
	"github.com/vitshield/vitshield/pixels"
)

// processor is transformers' preprocessor_config.json.
type processor struct {
	Type          string   `json:"image_processor_type"`
	OldType       string   `json:"feature_extractor_type,omitempty"`
	Resize        bool     `json:"do_resize"`
	Size          size     `json:"size"`
	Resample      int      `json:"resample"`
	Crop          bool     `json:"do_center_crop"`
	CropSize      size     `json:"crop_size,omitzero"`
	Rescale       bool     `json:"do_rescale"`
	RescaleFactor float64  `json:"rescale_factor"`
	Normalize     bool     `json:"do_normalize"`
	Mean          channels `json:"image_mean"`
	Std           channels `json:"image_std"`
}

type size struct {
	Height       int `json:"height,omitempty"`
	Width        int `json:"width,omitempty"`
	ShortestEdge int `json:"shortest_edge,omitempty"`
	LongestEdge  int `json:"longest_edge,omitempty"`
}

// UnmarshalJSON replaces the default that s holds. A bare number takes the default's form: a square, or the shortest edge.
func (s *size) UnmarshalJSON(text []byte) error {
	if string(text) == "null" {
		return nil
	}
	byEdge := s.ShortestEdge != 0 && text[0] != '['
	*s = size{}
	if bytes.HasPrefix(text, []byte("{")) {
		type fields size
		return json.Unmarshal(text, (*fields)(s))
	}
	if byEdge {
		return json.Unmarshal(text, &s.ShortestEdge)
	}
	var p Pair
	err := p.UnmarshalJSON(text)
	s.Height, s.Width = p[0], p[1]
	return err
}

func square(side int) size { return size{Height: side, Width: side} }

// pillowFilters lists the filters by Pillow's numbers.
var pillowFilters = []pixels.Filter{pixels.Nearest, pixels.Lanczos, pixels.Bilinear, pixels.Bicubic, pixels.Box, pixels.Hamming}

// processorDefaults holds what each of transformers' classes assumes.
var processorDefaults = map[string]processor{
	"ViT":  {Size: square(224), Resample: 2, Mean: halves, Std: halves},
	"DeiT": {Size: square(256), Resample: 3, Crop: true, CropSize: square(224), Mean: halves, Std: halves},
	"Bit":  {Size: size{ShortestEdge: 224}, Resample: 3, Crop: true, CropSize: square(224), Mean: clipMean, Std: clipStd},
}

var processorOfModel = map[string]string{"vit": "ViT", "vit_mae": "ViT", "deit": "DeiT", "dinov2": "Bit"}

// ReadProcessor reads a transformers checkpoint's preprocessing. Without the file it fails, since a guess could be silently wrong.
func ReadProcessor(fsys fs.FS, modelType string) (Input, error) {
	in, err := readJSON(fsys, ProcessorFile, func(text []byte) (Input, error) { return ParseProcessor(text, modelType) })
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%w: it holds the model's resize, mean and std; save the image processor beside the model", err)
	}
	return in, err
}

// ParseProcessor reads the text of a preprocessor_config.json.
func ParseProcessor(text []byte, modelType string) (Input, error) {
	var p processor
	if err := jsonfile.Unmarshal(text, &p); err != nil {
		return Input{}, err
	}
	class := cmp.Or(p.Type, p.OldType, processorOfModel[modelType])
	family, _, _ := strings.Cut(strings.Replace(class, "FeatureExtractor", "ImageProcessor", 1), "ImageProcessor")
	p, ok := processorDefaults[family]
	if !ok {
		return Input{}, fmt.Errorf("the image processor %q is not supported", class)
	}
	p.Resize, p.Rescale, p.RescaleFactor, p.Normalize = true, true, 1.0/255, true
	if err := jsonfile.Unmarshal(text, &p); err != nil {
		return Input{}, err
	}
	return p.input()
}

func (p processor) input() (Input, error) {
	switch {
	case !p.Resize:
		return Input{}, errors.New("do_resize false is not supported: it doesn't say how a picture reaches the model's size")
	case !p.Rescale || math.Abs(255*p.RescaleFactor-1) > 1e-4:
		return Input{}, errors.New("only do_rescale true with a rescale_factor of 1/255 is supported")
	case p.Resample < 0 || p.Resample >= len(pillowFilters):
		return Input{}, fmt.Errorf("resample %d is none of Pillow's filters", p.Resample)
	case p.Size.LongestEdge != 0:
		return Input{}, errors.New("a size with a longest_edge is not supported")
	case p.Size.ShortestEdge != 0 && !p.Crop:
		return Input{}, errors.New("a shortest_edge without do_center_crop is not supported: the model's input needs a fixed size")
	}
	final := p.Size
	if p.Crop {
		final = p.CropSize
	}
	if !p.Normalize {
		p.Mean, p.Std = channels{}, channels{1, 1, 1}
	}
	in := Input{Mean: p.Mean, Std: p.Std, Preprocess: Plain(pixels.Preprocess{
		Width: final.Width, Height: final.Height,
		ResizeWidth: p.Size.Width, ResizeHeight: p.Size.Height, ShortSide: p.Size.ShortestEdge,
		Filter: pillowFilters[p.Resample],
	})}
	return in, in.Validate()
}

// Processor returns the content of a preprocessor_config.json. It can't express RoundCrop.
func (in Input) Processor() any {
	g := in.Preprocess
	p := processor{
		Type: "ViTImageProcessor", Resize: true, Size: size{Height: g.Height, Width: g.Width}, Resample: slices.Index(pillowFilters, g.Filter),
		Rescale: true, RescaleFactor: 1.0 / 255, Normalize: true, Mean: in.Mean, Std: in.Std,
	}
	switch {
	case g.ShortSide != 0:
		p.Type, p.Crop, p.CropSize, p.Size = "BitImageProcessor", true, p.Size, size{ShortestEdge: g.ShortSide}
	case g.ResizeWidth != 0:
		p.Type, p.Crop, p.CropSize, p.Size = "DeiTImageProcessor", true, p.Size, size{Height: g.ResizeHeight, Width: g.ResizeWidth}
	}
	return p
}
