package detect

import (
	"bytes"
	"context"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"image"
	"io/fs"
	"iter"
	"reflect"

	"github.com/vitshield/vitshield/internal/jsonfile"
	"github.com/vitshield/vitshield/nn"
)

// A Preset is a method under a name. A calibration stores the method's settings, so it keeps its meaning when a later
// release changes what the name stands for.
type Preset struct {
	Name   string
	Method Method
}

// PresetNames lists the names that PresetByName knows.
func PresetNames() []string { return Presets().Names() }

// PresetByName returns a preset. Its Method points to settings that the caller may change before calibrating.
func PresetByName(name string) (Preset, error) {
	row, err := Presets().Find(name)
	if err != nil {
		return Preset{}, fmt.Errorf("the preset: %w", err)
	}
	return Preset{row.Name, row.New()}, nil
}

// Needs returns the models that the preset reads besides the classifier.
func (p Preset) Needs() Needs {
	if method, ok := p.Method.(interface{ Needs() Needs }); ok {
		return method.Needs()
	}
	return Needs{}
}

// Config applies the preset to models.
func (p Preset) Config(m Models) (Config, error) {
	if p.Method == nil {
		return Config{}, fmt.Errorf("the preset %q has no method", p.Name)
	}
	m, err := m.wearingShield()
	if err != nil {
		return Config{}, err
	}
	return p.Method.Build(m)
}

// Calibrate is the function Calibrate for a preset, which the calibration remembers. A preset that NeedsFit is first
// fitted on some of the images, as Study describes. One that has been fitted passes over the images that it was fitted on.
func (p Preset) Calibrate(ctx context.Context, m Models, clean iter.Seq2[image.Image, error], o CalibrateOptions) (*Calibration, error) {
	if _, ok := p.learned(); ok {
		study, err := p.Study(ctx, m, clean, o)
		if err != nil {
			return nil, err
		}
		return study.Calibration(ctx)
	}
	c, err := p.Config(m)
	if err != nil {
		return nil, err
	}
	cal, err := calibrate(ctx, c, clean, o, p.FittedOn())
	if err != nil {
		return nil, err
	}
	cal.preset = &p
	return cal, nil
}

// MarshalJSON writes the name, and the method's settings under its kind.
func (p Preset) MarshalJSON() ([]byte, error) {
	if p.Method == nil || p.Method.Kind() == "name" {
		return nil, errors.New(`a stored preset needs a method, of another kind than "name"`)
	}
	return json.Marshal(map[string]any{"name": p.Name, p.Method.Kind(): p.Method})
}

// UnmarshalJSON reads what MarshalJSON wrote. It keeps the settings of a method that isn't built in as they are.
func (p *Preset) UnmarshalJSON(text []byte) error {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(text, &fields); err != nil {
		return err
	}
	if len(fields) != 2 || json.Unmarshal(fields["name"], &p.Name) != nil {
		return errors.New("a preset must hold a name, and the settings of exactly one method")
	}
	delete(fields, "name")
	for kind, settings := range fields {
		p.Method = foreignMethod{kind, settings}
	}
	builtIn := []Method{Regrid{}, Hardened{}}
	for _, row := range Presets() {
		builtIn = append(builtIn, row.New())
	}
	return p.decode(builtIn)
}

// decode gives stored settings the type of the method that has their kind, if one has.
func (p *Preset) decode(methods []Method) error {
	stored, ok := p.Method.(foreignMethod)
	for _, method := range methods {
		if ok && method.Kind() == stored.kind {
			value := reflect.New(reflect.Indirect(reflect.ValueOf(method)).Type()).Interface()
			p.Method = value.(Method)
			decoder := json.NewDecoder(bytes.NewReader(stored.RawMessage))
			decoder.DisallowUnknownFields()
			return decoder.Decode(value)
		}
	}
	return nil
}

// ErrUnknownMethod means that a calibration was made with a method that is neither built in nor was given to [Open].
var ErrUnknownMethod = errors.New("only the program that defines it can run it, by passing it to detect.Open")

// A foreignMethod is stored settings whose type is in another program. They can be copied into a bundle, but not run.
type foreignMethod struct {
	kind string
	json.RawMessage
}

func (f foreignMethod) Kind() string { return f.kind }

func (f foreignMethod) Build(Models) (Config, error) {
	return Config{}, fmt.Errorf("the method %q is not built in: %w", f.kind, ErrUnknownMethod)
}

//go:embed calibrations/*.json
var builtIn embed.FS

// BuiltIn returns a preset's calibration for google/vit-base-patch16-224 (with facebook/vit-mae-base, where an MAE is
// needed). F32 and BF16 share one.
func BuiltIn(preset string, precision nn.Precision) (*Calibration, error) {
	p, err := PresetByName(preset)
	if err != nil {
		return nil, err
	}
	name := "calibrations/" + p.Name + ".json"
	if precision == nn.Int8 {
		name = "calibrations/" + p.Name + "-int8.json"
	}
	cal, err := jsonfile.Open(builtIn, name, ReadCalibration)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("the preset %s has no built-in calibration at %v. Make one from clean images:\n"+
			"  vitshield calibrate --preset %[1]s --precision %v --out calibration.json CLEAN_IMAGES/\n"+
			"and then add --calibration calibration.json", p.Name, precision)
	}
	return cal, err
}
