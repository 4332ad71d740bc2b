package mae

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/vitshield/vitshield/internal/checkpoint"
	"github.com/vitshield/vitshield/internal/jsonfile"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/weights"
)

const modelType = "vit_mae"

// configFile is the config.json of transformers' ViTMAEForPreTraining.
type configFile struct {
	checkpoint.Transformers
	DecoderLayers int     `json:"decoder_num_hidden_layers"`
	DecoderWidth  int     `json:"decoder_hidden_size"`
	DecoderHeads  int     `json:"decoder_num_attention_heads"`
	DecoderHidden int     `json:"decoder_intermediate_size"`
	MaskRatio     float64 `json:"mask_ratio"`
	PerPatchNorm  bool    `json:"norm_pix_loss"`
}

// Load opens a checkpoint folder of transformers' ViTMAEForPreTraining. It refuses a checkpoint without a decoder, and one trained with
// norm_pix_loss, whose output becomes pixels only with statistics of the very patches that are hidden.
func Load(ctx context.Context, fsys fs.FS, o nn.LoadOptions) (*Model, error) {
	m, err := declareFrom(fsys)
	if err != nil {
		return nil, err
	}
	file, err := weights.Open(fsys)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	const last = "decoder.decoder_pred.weight"
	if _, ok := file.Shape(last); !ok {
		return nil, fmt.Errorf("%s: the MAE has no decoder (%s is missing), so it can't predict pixels", weights.FileName, last)
	}
	layout := checkpoint.Layout{Family: modelType}
	_, layout.NewDecoder = file.Shape("decoder.decoder_encoder.layer.0.output.dense.weight")
	weightsID, err := checkpoint.Load(ctx, &m.params, file, layout, o)
	if err != nil {
		return nil, err
	}
	m.identify(weightsID)
	return m, nil
}

func declareFrom(fsys fs.FS) (*Model, error) {
	f, err := checkpoint.ReadConfig(fsys, parseConfig)
	if err != nil {
		return nil, err
	}
	in, err := checkpoint.ReadProcessor(fsys, modelType)
	if err != nil {
		return nil, err
	}
	if size := (checkpoint.Pair{in.Preprocess.Height, in.Preprocess.Width}); size != f.ImageSize {
		return nil, fmt.Errorf("%s gives images of %v, but %s has the image_size %v", checkpoint.ProcessorFile, size, checkpoint.ConfigFile, f.ImageSize)
	}
	m, err := declare(Config{
		Preprocess: in.Preprocess, Mean: in.Mean, Std: in.Std, PatchSize: f.PatchSize[0],
		Encoder: Stack{f.Layers, f.Width, f.Heads, f.Hidden},
		Decoder: Stack{f.DecoderLayers, f.DecoderWidth, f.DecoderHeads, f.DecoderHidden},
		Epsilon: f.Epsilon, NoQKVBias: !f.QKVBias, MaskRatio: f.MaskRatio,
	})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", checkpoint.ConfigFile, err)
	}
	return m, nil
}

func parseConfig(text []byte) (configFile, error) {
	f := configFile{checkpoint.TransformersDefaults(modelType), 8, 512, 16, 2048, 0.75, false}
	timmName, found, err := checkpoint.Identify(text)
	if err != nil {
		return f, err
	}
	if found != modelType {
		return f, fmt.Errorf("%q is not a masked autoencoder, whose model_type is %s", cmp.Or(found, timmName), modelType)
	}
	if err := jsonfile.Unmarshal(text, &f); err != nil {
		return f, err
	}
	if f.PerPatchNorm {
		return f, errors.New("norm_pix_loss is not supported: such a model predicts each patch without its brightness and contrast")
	}
	return f, f.Supported()
}

// Save writes the model into an existing folder that holds no checkpoint, with each parameter at its own precision. Load opens it with
// the same behaviour and ID. So does transformers, unless it is int8. Transformers has no RoundCrop, so that setting is lost.
func (m *Model) Save(dir string) error {
	c := m.config
	f := configFile{checkpoint.TransformersDefaults(modelType), c.Decoder.Layers, c.Decoder.Width, c.Decoder.Heads, c.Decoder.Hidden, c.MaskRatio, false}
	f.Architectures = []string{"ViTMAEForPreTraining"}
	f.ImageSize, f.PatchSize = checkpoint.Pair{m.Size().Y, m.Size().X}, checkpoint.Pair{c.PatchSize, c.PatchSize}
	f.Layers, f.Width, f.Heads, f.Hidden = c.Encoder.Layers, c.Encoder.Width, c.Encoder.Heads, c.Encoder.Hidden
	f.Epsilon, f.QKVBias = c.Epsilon, !c.NoQKVBias
	files := checkpoint.Files{}
	blank, err := declare(c)
	if err = errors.Join(err, files.Add(checkpoint.ConfigFile, f), files.Add(checkpoint.ProcessorFile, c.input().Processor())); err != nil {
		return err
	}
	return checkpoint.Save(dir, checkpoint.Contents{
		Files: files, Layout: checkpoint.Layout{Family: modelType}, Params: &m.params, WeightsID: m.weightsID, Blank: &blank.params,
	})
}
