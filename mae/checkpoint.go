package mae

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/vitshield/vitshield/internal/checkpoint"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/weights"
)

const modelType, classPrefix, class = "vit_mae", "ViTMAE", "ForPreTraining"

// configFile is the config.json of transformers' ViTMAEForPreTraining.
type configFile struct {
	checkpoint.Encoder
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
	if err := checkDecoder(fsys); err != nil {
		return nil, err
	}
	weightsID, err := checkpoint.Load(ctx, &m.params, fsys, checkpoint.Layout{Family: modelType}, o)
	if err != nil {
		return nil, err
	}
	m.identify(weightsID)
	return m, nil
}

func checkDecoder(fsys fs.FS) error {
	file, err := checkpoint.OpenWeights(fsys)
	if err != nil {
		return err
	}
	defer file.Close()
	const last = "decoder.decoder_pred.weight"
	if _, ok := file.Shape(last); !ok {
		return fmt.Errorf("%s: the MAE has no decoder (%s is missing), so it can't predict pixels", weights.FileName, last)
	}
	return nil
}

func declareFrom(fsys fs.FS) (*Model, error) {
	f, err := readConfig(fsys)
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

func readConfig(fsys fs.FS) (configFile, error) {
	f := configFile{checkpoint.EncoderDefaults(), 8, 512, 16, 2048, 0.75, false}
	kind, err := checkpoint.Identify(fsys)
	if err != nil {
		return f, err
	}
	if kind.ModelType != modelType {
		return f, fmt.Errorf("%s: %q is not a masked autoencoder, whose model_type is %s", checkpoint.ConfigFile, kind.Name(), modelType)
	}
	if _, err := checkpoint.ReadTransformers(fsys, &f, classPrefix, class); err != nil {
		return f, err
	}
	return f, checkpoint.InConfig(f.supported())
}

func (f configFile) supported() error {
	if activation, _ := checkpoint.ParseActivation("", f.Activation); activation != nn.GELU {
		return fmt.Errorf("hidden_act %q is not supported, only gelu", f.Activation)
	}
	if f.PerPatchNorm {
		return errors.New("norm_pix_loss is not supported: such a model predicts each patch without its brightness and contrast")
	}
	return f.Supported()
}

// Save writes the model into an existing folder that holds no checkpoint, with each parameter at its own precision. Load opens it with
// the same behaviour and ID. So does transformers, unless it is int8. Transformers has no RoundCrop, so that setting is lost.
func (m *Model) Save(dir string) error {
	c := m.config
	f := configFile{checkpoint.EncoderDefaults(), c.Decoder.Layers, c.Decoder.Width, c.Decoder.Heads, c.Decoder.Hidden, c.MaskRatio, false}
	f.ImageSize, f.PatchSize = checkpoint.Pair{m.Size().Y, m.Size().X}, checkpoint.Pair{c.PatchSize, c.PatchSize}
	f.Layers, f.Width, f.Heads, f.Hidden = c.Encoder.Layers, c.Encoder.Width, c.Encoder.Heads, c.Encoder.Hidden
	f.Epsilon, f.QKVBias = c.Epsilon, !c.NoQKVBias
	files, err := checkpoint.TransformersFiles(modelType, classPrefix, checkpoint.Head{Class: class}, f, c.input())
	if err != nil {
		return err
	}
	blank, err := declare(c)
	if err != nil {
		return err
	}
	return checkpoint.Save(dir, checkpoint.Contents{
		Files: files, Layout: checkpoint.Layout{Family: modelType}, Params: &m.params, WeightsID: m.weightsID, Blank: &blank.params,
	})
}
