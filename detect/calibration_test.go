package detect_test

import (
	"bytes"
	"errors"
	"image"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/internal/testmodel"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/vit"
)

func text(t testing.TB, cal *detect.Calibration) string {
	var b strings.Builder
	if err := cal.Write(&b); err != nil {
		t.Fatal(err)
	}
	return b.String()
}

func verdicts(t *testing.T, guard *detect.Guard) (all []detect.Verdict) {
	for _, img := range testmodel.Images(6, 9) {
		all = append(all, must(guard.CheckSeeded(t.Context(), img, new(nn.Seed))))
	}
	return all
}

func atPrecision(t *testing.T, p nn.Precision) *vit.Model {
	m := testmodel.NewViT()
	return must(vit.New(t.Context(), m.Config(), m.Params(), nn.LoadOptions{Precision: p}))
}

func TestASavedCalibrationGivesTheSameVerdicts(t *testing.T) {
	m, o := tinyModels(), detect.Options{FPR: testRate}
	for _, preset := range everyMethod {
		cal := calibrate(t, preset, m)
		saved, want := text(t, cal), verdicts(t, must(cal.Guard(m, o)))
		for form, file := range map[string]string{
			"as written": saved,
			"Notepad":    "\ufeff" + strings.ReplaceAll(saved, "\n", "\r\n"),
			"PowerShell": must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(saved)),
		} {
			if diff := cmp.Diff(want, verdicts(t, must(must(detect.ReadCalibration(strings.NewReader(file))).Guard(m, o)))); diff != "" {
				t.Errorf("%s, %s: %s", preset, form, diff)
			}
		}
	}
}

func TestADamagedCalibrationIsRefused(t *testing.T) {
	m := tinyModels()
	saved := text(t, calibrate(t, "regrid", m))
	for _, c := range []struct{ pattern, replacement, cause string }{
		{`(?s)"scores".*`, ``, "damaged"},
		{`"version": 2`, `"version": 3`, "version 3"},
		{`"version": 2,`, ``, "version 0"},
		{`vitshield calibration`, `vitshield bundle`, "not a vitshield calibration"},
		{`"model": "\w+",`, ``, `lacks its "model"`},
		{`("angle_final": \[\s*)[^,]+,`, `${1}`, "lacks scores"},
		{`("angle_final": \[\s*)[^,]+,`, `${1}null,`, "lacks scores"},
		{`"degrees": 6`, `"degrees": 9`, "checksum"},
		{`("angle_final": \[\s*)[^,]+,`, `${1}7,`, "checksum"},
		{`"checksum": "\w+",`, ``, `lacks its "checksum"`},
		{`"degrees"`, `"degree"`, `unknown field "degree"`},
		{`,\s*"depth": [\d.]+`, ``, "checksum"},
	} {
		cal, err := detect.ReadCalibration(strings.NewReader(regexp.MustCompile(c.pattern).ReplaceAllString(saved, c.replacement)))
		if err == nil {
			_, err = cal.Guard(m, detect.Options{FPR: testRate})
		}
		wantError(t, err, c.cause)
	}
}

type otherInfo struct {
	nn.Model
	edit func(*nn.Info)
}

func (m otherInfo) Info() nn.Info {
	info := m.Model.Info()
	m.edit(&info)
	return info
}

func TestACalibrationIsBoundToItsModel(t *testing.T) {
	m, o := tinyModels(), detect.Options{FPR: testRate}
	cal := calibrate(t, "default", m)
	for cause, model := range map[string]nn.Model{
		"weights":       otherInfo{m.Classifier, func(i *nn.Info) { i.ID = "other" }},
		"preprocessing": otherInfo{m.Classifier, func(i *nn.Info) { i.Preprocess.Filter++ }},
		"hooks":         nn.WithHook(m.Classifier, nn.HookFunc(0, nil)),
		"not int8":      atPrecision(t, nn.Int8),
	} {
		_, err := cal.Guard(detect.Models{Classifier: model}, o)
		if wantError(t, err, cause); !errors.Is(err, detect.ErrMismatch) {
			t.Errorf("%s: not an ErrMismatch", cause)
		}
	}
	if _, err := cal.Guard(detect.Models{Classifier: atPrecision(t, nn.BF16)}, o); err != nil {
		t.Errorf("bf16 should share f32's calibration: %v", err)
	}
	_, err := detect.New(must(detect.DefaultViTGuard().Build(m)), cal, o)
	wantError(t, err, "the detectors")
	_, err = cal.Guard(m, detect.Options{})
	wantError(t, err, "99 or more")
}

func TestCalibrationIgnoresOrderAndCopies(t *testing.T) {
	m, preset, images := tinyModels(), tinyPreset("default"), testmodel.Images(19, 1)
	want := text(t, must(preset.Calibrate(t.Context(), m, stream(images), seeded)))
	slices.Reverse(images)
	if diff := cmp.Diff(want, text(t, must(preset.Calibrate(t.Context(), m, stream(slices.Repeat(images, 2)), seeded)))); diff != "" {
		t.Error(diff)
	}
	_, err := preset.Calibrate(t.Context(), m, stream(slices.Repeat(images[:5], 10)), seeded)
	wantError(t, err, "there are 5")
	_, err = preset.Calibrate(t.Context(), m, func(yield func(image.Image, error) bool) { yield(nil, errors.New("unreadable")) }, seeded)
	wantError(t, err, "unreadable")
}

func TestEveryPresetShipsCalibrated(t *testing.T) {
	for _, name := range detect.PresetNames() {
		for _, precision := range []nn.Precision{nn.Auto, nn.Int8} {
			cal, err := detect.BuiltIn(name, precision)
			if name == "patch" && precision == nn.Int8 {
				wantError(t, err, "calibrate --preset patch --precision int8")
				continue
			}
			want := must(detect.PresetByName(name))
			if want.NeedsFit() { // they all share one fit
				shared, _ := must(detect.BuiltIn("default", nn.F32)).Preset()
				witness := otherInfo{testmodel.NewViT(), func(i *nn.Info) { i.ID = shared.Method.(*detect.Learned).Witness.ID }}
				want = must(want.WithFitFrom(shared, detect.Models{Witness: witness}))
				if alone, _ := cal.For(detect.Models{}).Preset(); alone.Name != name+"-alone" || alone.NeedsFit() || alone.MissesResaved() {
					t.Errorf("%s at %v has no guard for a host without the witness", name, precision)
				}
			}
			if preset, _ := cal.Preset(); cal.Images() < 300 || preset.MissesResaved() || !cmp.Equal(preset, want) {
				t.Errorf("%s at %v: %d images, settings %+v", name, precision, cal.Images(), preset)
			}
		}
	}
}

func FuzzReadCalibration(f *testing.F) {
	m := detect.Models{Classifier: testmodel.NewViT(), MAE: testmodel.NewMAE()}
	for _, name := range everyMethod {
		f.Add([]byte(text(f, must(tinyPreset(name).Calibrate(f.Context(), m, stream(testmodel.Images(19, 1)), seeded)))))
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		cal, err := detect.ReadCalibration(bytes.NewReader(file))
		if err != nil {
			return
		}
		if guard, err := cal.Guard(m, detect.Options{FPR: testRate}); err == nil {
			if v := must(guard.Check(t.Context(), flat(0.5))); !(v.PValue > 0 && v.PValue <= 1) {
				t.Errorf("p = %v", v.PValue)
			}
		}
	})
}
