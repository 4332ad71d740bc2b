package detect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/vitshield/vitshield/internal/atomicfile"
	"github.com/vitshield/vitshield/internal/jsonfile"
	"github.com/vitshield/vitshield/mae"
	"github.com/vitshield/vitshield/neuroshield"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/vit"
)

// The names inside a bundle. The three folders are checkpoints.
const (
	manifestName    = "bundle.json"
	calibrationName = "calibration.json"
	shieldName      = "shield.bin"
	modelFolder     = "model"
	maeFolder       = "mae"
	saliencyFolder  = "saliency"
)

var bundleHeader = jsonfile.Header{Format: "vitshield bundle", Version: 1}

type manifest struct {
	jsonfile.Header
	Precision nn.Precision `json:"precision"`
	FPR       float64      `json:"fpr"`
	Shield    bool         `json:"shield,omitempty"`
}

// A Bundle is a guard's parts: weights, preprocessing, labels, detectors, calibration and any shield. On disk it is one folder that needs
// no network and opens on any CPU.
type Bundle struct {
	Models      Models
	Calibration *Calibration
	// FPR is the share of clean images that may be flagged; zero means DefaultFPR.
	FPR float64
}

// Open returns the guard in a bundle, which is at the root of fsys or, as go:embed leaves it, in its one folder.
func Open(fsys fs.FS) (*Guard, error) {
	b, err := ReadBundle(context.Background(), fsys)
	if err != nil {
		return nil, err
	}
	return b.Guard(Options{})
}

// Guard returns the bundle's guard, at the bundle's own rate unless o has one.
func (b *Bundle) Guard(o Options) (*Guard, error) {
	if b.Calibration == nil {
		return nil, errors.New("a guard needs a calibration")
	}
	o.FPR = cmp.Or(o.FPR, b.FPR)
	return b.Calibration.Guard(b.Models, o)
}

// ReadBundle loads a bundle's parts.
func ReadBundle(ctx context.Context, fsys fs.FS) (*Bundle, error) {
	fsys, m, err := readManifest(fsys)
	if err != nil {
		return nil, err
	}
	b := &Bundle{FPR: m.FPR}
	if b.Calibration, err = jsonfile.Open(fsys, calibrationName, ReadCalibration); err != nil {
		return nil, err
	}
	if b.Calibration.preset == nil {
		return nil, errOwnDetectors
	}
	if b.Models, err = readModels(ctx, fsys, *b.Calibration.preset, m.Precision); err != nil {
		return nil, err
	}
	if m.Shield {
		if b.Models.Shield, err = jsonfile.Open(fsys, shieldName, neuroshield.Read); err != nil {
			return nil, err
		}
	}
	// The calibration is bound to the weights' ID, and so serves as their checksum.
	if _, err := b.Guard(Options{}); err != nil {
		return nil, fmt.Errorf("the bundle is damaged or was edited: %w", err)
	}
	return b, nil
}

func readManifest(fsys fs.FS) (_ fs.FS, m manifest, err error) {
	if _, err := fs.Stat(fsys, manifestName); err != nil {
		found, _ := fs.Glob(fsys, "*/"+manifestName)
		if len(found) != 1 {
			return nil, m, fmt.Errorf("not a bundle: %w", err)
		}
		if fsys, err = fs.Sub(fsys, path.Dir(found[0])); err != nil {
			return nil, m, err
		}
	}
	if m, err = jsonfile.Open(fsys, manifestName, func(r io.Reader) (m manifest, err error) {
		err = jsonfile.Read(r, bundleHeader, &m)
		return m, err
	}); err != nil {
		return nil, m, err
	}
	if m.Precision == nn.Auto || m.FPR == 0 {
		return nil, m, fmt.Errorf(`%s lacks its "precision" or "fpr"`, manifestName)
	}
	return fsys, m, nil
}

func readModels(ctx context.Context, fsys fs.FS, p Preset, precision nn.Precision) (m Models, err error) {
	o := nn.LoadOptions{Precision: precision}
	if m.Classifier, err = readFolder(ctx, fsys, modelFolder, o, vit.Load); err == nil && p.NeedsMAE() {
		m.MAE, err = readFolder(ctx, fsys, maeFolder, o, mae.Load)
	}
	if err == nil && p.NeedsSaliency() {
		m.Saliency, err = readFolder(ctx, fsys, saliencyFolder, o, vit.Load)
	}
	return m, err
}

func readFolder[M any](ctx context.Context, fsys fs.FS, folder string, o nn.LoadOptions,
	load func(context.Context, fs.FS, nn.LoadOptions) (*M, error),
) (*M, error) {
	sub, err := fs.Sub(fsys, folder)
	if err != nil {
		return nil, err
	}
	m, err := load(ctx, sub, o)
	if err != nil {
		return nil, fmt.Errorf("the bundle's folder %s: %w", folder, err)
	}
	return m, nil
}

// Save writes the bundle to a new or empty folder, whole or not at all, with the weights at the precision that they have.
func (b *Bundle) Save(dir string) error {
	guard, err := b.Guard(Options{})
	if err != nil {
		return err
	}
	m, preset := manifest{bundleHeader, b.Models.Classifier.Info().Precision, guard.fpr, b.Models.Shield != nil}, *b.Calibration.preset
	return atomicfile.WriteDir(dir, func(dir string) error {
		if err := saveModels(dir, b.Models, preset, m.Precision); err != nil {
			return err
		}
		if m.Shield {
			if err := b.Models.Shield.Save(filepath.Join(dir, shieldName)); err != nil {
				return err
			}
		}
		if err := b.Calibration.Save(filepath.Join(dir, calibrationName)); err != nil {
			return err
		}
		return atomicfile.Write(filepath.Join(dir, manifestName), func(w io.Writer) error { return jsonfile.Write(w, m) })
	})
}

func saveModels(dir string, m Models, p Preset, precision nn.Precision) error {
	folders := map[string]any{modelFolder: m.Classifier}
	if p.NeedsMAE() {
		folders[maeFolder] = m.MAE
	}
	if p.NeedsSaliency() {
		folders[saliencyFolder] = m.Saliency
	}
	for folder, model := range folders {
		saver, ok := model.(interface {
			Params() *nn.Params
			Save(dir string) error
		})
		if _, isViT := model.(*vit.Model); !ok || !isViT && folder != maeFolder {
			return fmt.Errorf("a bundle holds ViT models, not a %T", model)
		}
		if got := saver.Params().Precision(); got != precision {
			return fmt.Errorf("a bundle has one precision, but the classifier is %v and the %s model %v", precision, folder, got)
		}
		if err := os.Mkdir(filepath.Join(dir, folder), 0o777); err != nil {
			return err
		}
		if err := saver.Save(filepath.Join(dir, folder)); err != nil {
			return err
		}
	}
	return nil
}
