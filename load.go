package vitshield

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/weights/hub"
)

// The models that are used unless Options names others.
const (
	DefaultModel    = "google/vit-base-patch16-224"
	DefaultMAE      = "facebook/vit-mae-base"
	DefaultSaliency = "facebook/dinov2-small"
	// DefaultWitness watches a transformer, and DefaultResNetWitness a ResNet.
	DefaultWitness       = "timm/resnet50.a1_in1k"
	DefaultResNetWitness = "timm/deit_tiny_patch16_224.fb_in1k"
)

// Options chooses a guard. The zero value is the default model, preset and calibration.
type Options struct {
	// Model is a hub name or a local folder. MAE is the same, for presets that reconstruct, and Saliency for masks that follow
	// a DINO model's attention.
	Model, MAE, Saliency string
	// Witness is the second model that the presets default and strict ask. With "none" they do without, and catch less.
	Witness   string
	Precision nn.Precision
	// Preset is one of detect.PresetNames. Empty means the calibration's own, or else "default".
	Preset string
	// PatchSize, if set, is the side of the largest patch that the preset patch must give its guarantee against.
	PatchSize int
	// Calibration is a file that "vitshield calibrate" wrote. One is built in for the default model.
	Calibration string
	// Shield is a file that "vitshield shield fit" wrote, to put on the model. A guard then needs a calibration made with it.
	Shield string
	// Bundle is a folder that "vitshield pack" wrote, which stands in for the models, the precision and the calibration.
	Bundle string

	// FPR is the share of clean images that may be flagged; zero means 1%, or a bundle's own rate.
	FPR float64
	// Policy names the classes to block. What it leaves unset comes from the bundle or the calibration.
	Policy detect.Policy
	// Workers, Threads and Top are as in detect.Options.
	Workers, Threads, Top int

	// Hub downloads models; nil means hub.FromEnv().
	Hub *hub.Client
}

// Load returns a guard, after downloading its models if they aren't cached.
func Load(ctx context.Context, o Options) (*detect.Guard, error) {
	b, err := LoadBundle(ctx, o)
	if err != nil {
		return nil, err
	}
	return b.Guard(detect.Options{Workers: o.Workers, Threads: o.Threads, Top: o.Top})
}

// LoadBundle returns the parts of the guard that Load would, for saving.
func LoadBundle(ctx context.Context, o Options) (b *detect.Bundle, err error) {
	b = new(detect.Bundle)
	if o.Bundle != "" {
		if b, err = o.readBundle(ctx); err != nil {
			return nil, err
		}
	}
	b.FPR = cmp.Or(o.FPR, b.FPR)
	if o.Calibration != "" {
		b.Calibration, err = detect.OpenCalibration(o.Calibration)
	} else if o.Bundle == "" {
		b.Calibration, err = detect.BuiltIn(cmp.Or(o.Preset, "default"), o.Precision)
	}
	if err != nil {
		return nil, err
	}
	preset, ok := b.Calibration.Preset()
	if ok && o.Preset != "" && !strings.HasPrefix(preset.Name+"-", strings.ToLower(o.Preset)+"-") {
		return nil, o.blame(fmt.Errorf("%w: it was made for the preset %s, not %s", detect.ErrMismatch, preset.Name, o.Preset))
	}
	if err := o.checkPatchSize(preset); err != nil {
		return nil, err
	}
	if o.Bundle == "" {
		if b.Models, err = OpenModels(ctx, o, detect.Preset{}); err != nil {
			return nil, err
		}
		// A calibration for another model is refused before any further download.
		if err := b.Calibration.CheckModel(b.Models); err != nil {
			return nil, o.blame(err)
		}
		if b.Models, err = o.withCompanions(ctx, b.Models, preset); err != nil {
			return nil, err
		}
	}
	b.Policy = o.Policy.Or(b.Policy)
	if _, err := detect.NewScreen(b.Models.Classifier, b.Policy.Or(b.Calibration.Policy())); err != nil && !o.Policy.IsZero() {
		return nil, err // it is no fault of the calibration's
	}
	if err := b.Check(); err != nil {
		return nil, o.blame(err)
	}
	return b, nil
}

// checkPatchSize refuses a calibration whose guarantee falls short of the one that is asked for.
func (o Options) checkPatchSize(p detect.Preset) error {
	patch, ok := p.Method.(*detect.Patch)
	switch {
	case o.PatchSize == 0:
		return nil
	case !ok:
		return errors.New("a patch size needs the preset patch, or a calibration that was made with it")
	case o.PatchSize < 0:
		return fmt.Errorf("the patch size is %d; it must be 1 or more", o.PatchSize)
	case o.PatchSize > patch.Size:
		return fmt.Errorf("%w: it covers patches of up to %d pixels. Make another with vitshield calibrate --preset patch --patch-size %d",
			detect.ErrMismatch, patch.Size, o.PatchSize)
	}
	return nil
}

// blame names the calibration that an error is about.
func (o Options) blame(err error) error {
	if source := cmp.Or(o.Calibration, o.Bundle); source != "" {
		return fmt.Errorf("%s: %w", source, err)
	}
	if errors.Is(err, detect.ErrMismatch) {
		return notCalibrated{o}
	}
	return fmt.Errorf("the built-in calibration: %w", err)
}

func (o Options) readBundle(ctx context.Context) (*detect.Bundle, error) {
	if o.Model != "" || o.MAE != "" || o.Saliency != "" || o.Shield != "" || o.Witness != "" && !isNone(o.Witness) {
		return nil, errors.New("a bundle holds its own models and shield: name either the bundle or those")
	}
	b, err := detect.ReadBundle(ctx, os.DirFS(o.Bundle))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", o.Bundle, err)
	}
	if packed := b.Models.Classifier.Info().Precision; o.Precision != nn.Auto && o.Precision != packed {
		return nil, fmt.Errorf("%s was packed at %v, and can't run at %v", o.Bundle, packed, o.Precision)
	}
	if isNone(o.Witness) {
		b.Models.Witness = nil
	}
	return b, nil
}

// notCalibrated is the ErrMismatch of a built-in calibration. It shows the command that makes one that fits.
type notCalibrated struct{ Options }

func (notCalibrated) Unwrap() error { return detect.ErrMismatch }

func (e notCalibrated) Error() string {
	var flags strings.Builder
	for _, f := range [][2]string{{"model", e.Model}, {"mae", e.MAE}, {"witness", e.Witness}, {"shield", e.Shield}, {"preset", e.Preset}} {
		if f[1] != "" {
			fmt.Fprintf(&flags, " --%s %q", f[0], f[1])
		}
	}
	if e.PatchSize != 0 {
		fmt.Fprint(&flags, " --patch-size ", e.PatchSize)
	}
	if e.Precision == nn.Int8 {
		flags.WriteString(" --precision int8")
	}
	return fmt.Sprintf("the built-in calibration fits only %s as it is published. Make your own from clean images:\n"+
		"  vitshield calibrate%s --out calibration.json CLEAN_IMAGES/\nand then add --calibration calibration.json", DefaultModel, &flags)
}
