package checkpoint

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"regexp"
	"slices"

	"github.com/vitshield/vitshield/internal/jsonfile"
	"github.com/vitshield/vitshield/pixels"
)

// processor is transformers' preprocessor_config.json.
type processor struct {
	Type          string   `json:"image_processor_type"`
	OldType       string   `json:"feature_extractor_type,omitempty"`
	Resize        step     `json:"do_resize"`
	Size          size     `json:"size"`
	Resample      int      `json:"resample"`
	Crop          step     `json:"do_center_crop"`
	CropSize      size     `json:"crop_size,omitzero"`
	Rescale       step     `json:"do_rescale"`
	RescaleFactor float64  `json:"rescale_factor"`
	Normalize     step     `json:"do_normalize"`
	Mean          channels `json:"image_mean"`
	Std           channels `json:"image_std"`
	OnWhite       step     `json:"do_convert_rgb"`
	Pad           step     `json:"do_pad,omitempty"`
	PadSize       size     `json:"pad_size,omitzero"`
	CropShare     float64  `json:"crop_pct,omitempty"` // only ConvNeXt's class reads it
}

// A step says whether the processor does something. Transformers takes null for false, not for its default.
type step bool

func (s *step) UnmarshalJSON(text []byte) error {
	*s = false
	return json.Unmarshal(text, (*bool)(s))
}

type size struct {
	Height       int `json:"height,omitempty"`
	Width        int `json:"width,omitempty"`
	ShortestEdge int `json:"shortest_edge,omitempty"`
	LongestEdge  int `json:"longest_edge,omitempty"`
	MaxHeight    int `json:"max_height,omitempty"`

	bare int // a number alone, whose meaning depends on the class
}

// UnmarshalJSON replaces the default that s holds.
func (s *size) UnmarshalJSON(text []byte) error {
	if string(text) == "null" {
		return nil
	}
	*s = size{}
	if bytes.HasPrefix(text, []byte("{")) {
		type fields size
		return json.Unmarshal(text, (*fields)(s))
	}
	var p Pair
	err := p.UnmarshalJSON(text)
	s.Height, s.Width = p[0], p[1]
	if text[0] != '[' {
		s.bare = p[0]
	}
	return err
}

func square(side int) size { return size{Height: side, Width: side} }

// pillowFilters lists the filters by Pillow's numbers.
var pillowFilters = []pixels.Filter{pixels.Nearest, pixels.Lanczos, pixels.Bilinear, pixels.Bicubic, pixels.Box, pixels.Hamming}

// A processorClass holds what one of transformers' classes assumes.
type processorClass struct {
	processor
	byEdge bool // a bare size is the shortest edge, not a square
}

var clipClass = processorClass{processor{
	Size: size{ShortestEdge: 224}, Resample: 3, Crop: true, CropSize: square(224), Mean: clipMean, Std: clipStd, OnWhite: true,
}, true}

var processorClasses = map[string]processorClass{
	"ViT":      {processor{Size: square(224), Resample: 2, Mean: halves, Std: halves}, false},
	"DeiT":     {processor{Size: square(256), Resample: 3, Crop: true, CropSize: square(224), Mean: halves, Std: halves}, false},
	"Bit":      clipClass,
	"CLIP":     clipClass,
	"Siglip":   {processor{Size: square(224), Resample: 3, Mean: halves, Std: halves, OnWhite: true}, true},
	"ConvNext": {processor{Size: size{ShortestEdge: convNeXtSquashes}, Resample: 3, Mean: halves, Std: halves, CropShare: 0.875}, true},
}

// convNeXtSquashes is the size from which ConvNeXt's processor squashes a picture instead of cropping it.
const convNeXtSquashes = 384

var processorOfModel = map[string]string{
	"vit": "ViT", "vit_mae": "ViT", "swin": "ViT", "deit": "DeiT", "dinov2": "Bit", "dinov2_with_registers": "Bit",
	"clip": "CLIP", "siglip": "Siglip", "resnet": "ConvNext",
}

// ReadProcessor reads a transformers checkpoint's preprocessing. Without a file it fails, since a guess could be silently wrong.
func ReadProcessor(fsys fs.FS, modelType string) (Input, error) {
	in, err := readJSON(fsys, WholeProcessorFile, func(text []byte) (Input, error) {
		var whole struct {
			Images *json.RawMessage `json:"image_processor"`
		}
		if err := jsonfile.Unmarshal(text, &whole); err != nil || whole.Images == nil {
			return Input{}, cmp.Or(err, fs.ErrNotExist)
		}
		return parseProcessor(*whole.Images, modelType)
	})
	if errors.Is(err, fs.ErrNotExist) {
		in, err = readJSON(fsys, ProcessorFile, func(text []byte) (Input, error) { return parseProcessor(text, modelType) })
	}
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%w: it holds the model's resize, mean and std; save the image processor beside the model", err)
	}
	return in, err
}

func parseProcessor(text []byte, modelType string) (Input, error) {
	var first struct {
		processor
		Square     *bool          `json:"default_to_square"`
		ForcedSize bool           `json:"use_square_size"`
		Code       map[string]any `json:"auto_map"`
	}
	if err := jsonfile.Unmarshal(text, &first); err != nil {
		return Input{}, err
	}
	name := cmp.Or(first.Type, first.OldType, processorOfModel[modelType])
	family := classSuffix.ReplaceAllString(name, "")
	class, ok := processorClasses[family]
	switch {
	case !ok:
		return Input{}, fmt.Errorf("the image processor %q (image_processor_type) is not supported", name)
	case len(first.Code) > 0:
		return Input{}, RefuseKeys(map[string]any{"auto_map": first.Code})
	case first.ForcedSize:
		return Input{}, errors.New("use_square_size is not supported: give the size a height and a width")
	case first.Square != nil:
		class.byEdge = !*first.Square
	}
	p := class.processor
	p.Resize, p.Rescale, p.RescaleFactor, p.Normalize = true, true, 1.0/255, true
	if err := jsonfile.Unmarshal(text, &p); err != nil {
		return Input{}, err
	}
	if p.Size.bare != 0 && class.byEdge {
		p.Size = size{ShortestEdge: p.Size.bare}
	}
	if family == "ConvNext" {
		return p.convNeXtInput()
	}
	return p.input()
}

var classSuffix = regexp.MustCompile(`(ImageProcessor(Fast|Pil)?|FeatureExtractor)$`)

// convNeXtInput follows that class, whose resize includes a crop, and which never pads.
func (p processor) convNeXtInput() (Input, error) {
	side := p.Size.ShortestEdge
	switch {
	case side == 0:
		return Input{}, errors.New("the size of a ConvNextImageProcessor must be a shortest_edge")
	case bool(p.Crop):
		return Input{}, errors.New("do_center_crop is not supported after a ConvNextImageProcessor's own crop")
	case side >= convNeXtSquashes:
		p.Size = square(side)
	case !(p.CropShare > 0 && p.CropShare <= 1):
		return Input{}, fmt.Errorf("crop_pct %g is not supported: it must be above 0 and at most 1", p.CropShare)
	default:
		p.Size, p.Crop, p.CropSize = size{ShortestEdge: Floor(float64(side) / p.CropShare)}, true, square(side)
	}
	p.Pad = false
	return p.input()
}

func (p processor) input() (Input, error) {
	switch {
	case !bool(p.Resize):
		return Input{}, errors.New("do_resize false is not supported: it doesn't say how a picture reaches the model's size")
	case !bool(p.Rescale) || math.Abs(255*p.RescaleFactor-1) > 1e-4:
		return Input{}, errors.New("only do_rescale true with a rescale_factor of 1/255 is supported")
	case p.Resample < 0 || p.Resample >= len(pillowFilters):
		return Input{}, fmt.Errorf("resample %d is none of Pillow's filters", p.Resample)
	case p.Size.LongestEdge != 0 || p.Size.MaxHeight != 0:
		return Input{}, errors.New("a size with a longest_edge or a max_height is not supported")
	case p.Size.ShortestEdge != 0 && !bool(p.Crop):
		return Input{}, errors.New("a shortest_edge without do_center_crop is not supported: the model's input needs a fixed size")
	}
	final := p.Size
	if p.Crop {
		final = p.CropSize
	}
	if bool(p.Pad) && p.PadSize.Height != 0 && (p.PadSize.Height != final.Height || p.PadSize.Width != final.Width) {
		return Input{}, errors.New("do_pad to a pad_size is not supported: the picture must fill the model's input")
	}
	if !p.Normalize {
		p.Mean, p.Std = channels{}, channels{1, 1, 1}
	}
	in := Input{Mean: p.Mean, Std: p.Std, Preprocess: Plain(pixels.Preprocess{
		Width: final.Width, Height: final.Height,
		ResizeWidth: p.Size.Width, ResizeHeight: p.Size.Height, ShortSide: p.Size.ShortestEdge,
		Filter: pillowFilters[p.Resample], OnWhite: bool(p.OnWhite),
	})}
	if err := in.Preprocess.Validate(); err != nil {
		return in, fmt.Errorf("%w (see size, crop_size and do_center_crop)", err)
	}
	return in, in.Validate()
}

// processor returns the content of a preprocessor_config.json. It can't express RoundCrop.
func (in Input) processor() processor {
	g := in.Preprocess
	p := processor{
		Type: "ViTImageProcessor", Resize: true, Size: size{Height: g.Height, Width: g.Width}, Resample: slices.Index(pillowFilters, g.Filter),
		Rescale: true, RescaleFactor: 1.0 / 255, Normalize: true, Mean: in.Mean, Std: in.Std, OnWhite: step(g.OnWhite),
	}
	switch {
	case g.ShortSide != 0:
		p.Type, p.Crop, p.CropSize, p.Size = "BitImageProcessor", true, p.Size, size{ShortestEdge: g.ShortSide}
	case g.ResizeWidth != 0:
		p.Type, p.Crop, p.CropSize, p.Size = "DeiTImageProcessor", true, p.Size, size{Height: g.ResizeHeight, Width: g.ResizeWidth}
	}
	return p
}
