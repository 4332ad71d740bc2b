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
	"github.com/vitshield/vitshield/internal/checksum"
	"github.com/vitshield/vitshield/internal/jsonfile"
	"github.com/vitshield/vitshield/mae"
	"github.com/vitshield/vitshield/models"
	"github.com/vitshield/vitshield/neuroshield"
	"github.com/vitshield/vitshield/nn"
)

// The names inside a bundle. The folders are checkpoints.
const (
	manifestName    = "bundle.json"
	calibrationName = "calibration.json"
	shieldName      = "shield.bin"
	modelFolder     = "model"
	maeFolder       = "mae"
	saliencyFolder  = "saliency"
	witnessFolder   = "witness"
)

// Version 2 adds the witness and the checksums.
var bundleHeader = jsonfile.Header{Format: "vitshield bundle", Version: 2}

type manifest struct {
	jsonfile.Header
	Precision nn.Precision `json:"precision"`
	FPR       float64      `json:"fpr"`
	Shield    bool         `json:"shield,omitempty"`
	Witness   bool         `json:"witness,omitempty"`
	Policy    Policy       `json:"policy,omitzero"`
	// Checksums covers the other JSON files. The calibration vouches for the weights and the shield.
	Checksums map[string]string `json:"checksums,omitempty"`
}

// A Bundle is a guard's parts: weights, preprocessing, labels, detectors, calibration and any shield. On disk it is one folder that needs
// no network and opens on any CPU.
type Bundle struct {
	Models      Models
	Calibration *Calibration
	// FPR is the share of clean images that may be flagged; zero means DefaultFPR.
	FPR float64
	// Policy names the classes to block. What it leaves unset comes from the calibration.
	Policy Policy
}

// Open returns the guard in a bundle, which is at the root of fsys or, as go:embed leaves it, in its one folder. If the
// bundle's method isn't built in, pass any value of its type.
func Open(fsys fs.FS, methods ...Method) (*Guard, error) {
	b, err := ReadBundle(context.Background(), fsys, methods...)
	if err != nil {
		return nil, err
	}
	return b.Guard(Options{})
}

// Guard returns the bundle's guard, at the bundle's own rate and policy unless o has others.
func (b *Bundle) Guard(o Options) (*Guard, error) {
	if b.Calibration == nil {
		return nil, errors.New("a guard needs a calibration")
	}
	o.FPR = cmp.Or(o.FPR, b.FPR)
	o.Policy = o.Policy.Or(b.Policy)
	return b.Calibration.Guard(b.Models, o)
}

// Check returns an error if the parts don't belong together. For a method of another program's, it checks the classifier.
func (b *Bundle) Check() error {
	_, err := b.Guard(Options{})
	if !errors.Is(err, ErrUnknownMethod) {
		return err
	}
	return b.Calibration.CheckModel(b.Models)
}

// ReadBundle loads a bundle's parts. The methods are as for Open.
func ReadBundle(ctx context.Context, fsys fs.FS, methods ...Method) (*Bundle, error) {
	fsys, m, err := readManifest(fsys)
	if err != nil {
		return nil, err
	}
	b := &Bundle{FPR: m.FPR, Policy: m.Policy}
	if b.Calibration, err = jsonfile.Open(fsys, calibrationName, ReadCalibration); err != nil {
		return nil, err
	}
	if b.Calibration.preset == nil {
		return nil, errOwnDetectors
	}
	if err := b.Calibration.preset.decode(methods); err != nil {
		return nil, fmt.Errorf("%s: %w", calibrationName, err)
	}
	needs := b.Calibration.preset.Needs()
	needs.Witness = m.Witness
	if b.Models, err = readModels(ctx, fsys, needs, m.Precision); err != nil {
		return nil, err
	}
	if m.Shield {
		if b.Models.Shield, err = jsonfile.Open(fsys, shieldName, neuroshield.Read); err != nil {
			return nil, err
		}
	}
	// The calibration is bound to the weights' ID, and so serves as their checksum.
	if err := b.Check(); err != nil {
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
	if m.Version > 1 && len(m.Checksums) == 0 {
		return nil, m, fmt.Errorf(`%s lacks its "checksums"`, manifestName)
	}
	return fsys, m, checksum.VerifyFiles(fsys, m.Checksums)
}

func readModels(ctx context.Context, fsys fs.FS, needs Needs, precision nn.Precision) (m Models, err error) {
	o := nn.LoadOptions{Precision: precision}
	if m.Classifier, err = readFolder(ctx, fsys, modelFolder, o, models.Load); err == nil && needs.MAE {
		m.MAE, err = readFolder(ctx, fsys, maeFolder, o, mae.Load)
	}
	if err == nil && needs.Saliency {
		m.Saliency, err = readFolder(ctx, fsys, saliencyFolder, o, models.Load)
	}
	if err == nil && needs.Witness {
		m.Witness, err = readFolder(ctx, fsys, witnessFolder, o, models.Load)
	}
	return m, err
}

func readFolder[M any](ctx context.Context, fsys fs.FS, folder string, o nn.LoadOptions,
	load func(context.Context, fs.FS, nn.LoadOptions) (M, error),
) (none M, _ error) {
	sub, err := fs.Sub(fsys, folder)
	if err != nil {
		return none, err
	}
	m, err := load(ctx, sub, o)
	if err != nil {
		return none, fmt.Errorf("the bundle's folder %s: %w", folder, err)
	}
	return m, nil
}

// Save writes the bundle to a new or empty folder, whole or not at all, with the weights at the precision that they have.
func (b *Bundle) Save(dir string) error {
	if err := b.Check(); err != nil {
		return err
	}
	m := manifest{Header: bundleHeader, Precision: b.Models.Classifier.Info().Precision, FPR: cmp.Or(b.FPR, DefaultFPR)}
	m.Policy = b.Policy
	m.Shield = b.Models.Shield != nil
	needs := b.Calibration.For(b.Models).preset.Needs()
	m.Witness = needs.Witness
	return atomicfile.WriteDir(dir, func(dir string) (err error) {
		if err := saveModels(dir, b.Models, needs, m.Precision); err != nil {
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
		configs, _ := fs.Glob(os.DirFS(dir), "*/*.json") // the pattern is sound
		if m.Checksums, err = checksum.Files(os.DirFS(dir), append(configs, calibrationName)...); err != nil {
			return err
		}
		return atomicfile.Write(filepath.Join(dir, manifestName), func(w io.Writer) error { return jsonfile.Write(w, m) })
	})
}

func saveModels(dir string, m Models, needs Needs, precision nn.Precision) error {
	folders := map[string]any{modelFolder: m.Classifier}
	if needs.MAE {
		folders[maeFolder] = m.MAE
	}
	if needs.Saliency {
		folders[saliencyFolder] = m.Saliency
	}
	if needs.Witness {
		folders[witnessFolder] = m.Witness
	}
	for folder, model := range folders {
		saver, ok := model.(interface {
			Params() *nn.Params
			Save(dir string) error
		})
		if !ok {
			return fmt.Errorf("a bundle holds models that can be saved as checkpoints, not a %T", model)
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
