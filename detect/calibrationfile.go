package detect

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/vitshield/vitshield/internal/atomicfile"
	"github.com/vitshield/vitshield/internal/checksum"
	"github.com/vitshield/vitshield/internal/jsonfile"
)

// Version 2 adds the witness, the guard that does without it, the policy and the checksum.
var calibrationHeader = jsonfile.Header{Format: "vitshield calibration", Version: 2}

type calibrationFile struct {
	jsonfile.Header
	Checksum string  `json:"checksum,omitempty"`
	Preset   *Preset `json:"preset,omitempty"`
	Policy   Policy  `json:"policy,omitzero"`
	binding
	Scores storedScores `json:"scores"`
	Alone  *storedAlone `json:"alone,omitempty"`
}

// storedScores holds each detector's clean scores. They are pointers, so that a null isn't read as zero.
type storedScores map[string][]*float32

// storedAlone is what differs in the guard without the witness.
type storedAlone struct {
	Detectors []detectorBinding `json:"detectors"`
	Scores    storedScores      `json:"scores"`
}

func (c *Calibration) storedScores() storedScores {
	stored := storedScores{}
	for i, d := range c.binding.Detectors {
		for image := range c.scores[i] {
			stored[d.Name] = append(stored[d.Name], &c.scores[i][image])
		}
	}
	return stored
}

// Write writes the calibration as JSON.
func (c *Calibration) Write(w io.Writer) (err error) {
	file := calibrationFile{Header: calibrationHeader, Preset: c.preset, Policy: c.policy, binding: c.binding, Scores: c.storedScores()}
	if c.alone != nil {
		file.Alone = &storedAlone{c.alone.binding.Detectors, c.alone.storedScores()}
	}
	if file.Checksum, err = checksum.Of(file); err != nil {
		return err
	}
	return jsonfile.Write(w, file)
}

// Save writes the calibration to a file, whole or not at all.
func (c *Calibration) Save(path string) error { return atomicfile.Write(path, c.Write) }

// ReadCalibration reads what Write wrote, in this release or an earlier one.
func ReadCalibration(r io.Reader) (_ *Calibration, err error) {
	var file calibrationFile
	if err := jsonfile.Read(r, calibrationHeader, &file); err != nil {
		return nil, err
	}
	if file.Model == "" || file.Rule == "" {
		return nil, errors.New(`the calibration lacks its "model" or "rule"`)
	}
	c := &Calibration{binding: file.binding, preset: file.Preset, policy: file.Policy}
	if c.scores, err = file.Scores.columns(file.Detectors); err != nil {
		return nil, err
	}
	if file.Alone != nil && c.preset != nil {
		alone := *c
		alone.preset, alone.binding.Detectors = new(c.preset.alone()), file.Alone.Detectors
		if alone.scores, err = file.Alone.Scores.columns(file.Alone.Detectors); err != nil {
			return nil, err
		}
		c.alone = &alone
	}
	sum := file.Checksum
	if sum == "" && file.Version > 1 {
		return nil, errors.New(`the calibration lacks its "checksum"`)
	}
	file.Checksum = ""
	if err := checksum.Verify(sum, file); err != nil {
		return nil, err
	}
	return c, nil
}

func (s storedScores) columns(detectors []detectorBinding) (columns [][]float32, _ error) {
	if len(detectors) == 0 {
		return nil, errors.New(`the calibration lacks its "detectors"`)
	}
	for _, d := range detectors {
		stored := s[d.Name]
		if len(stored) == 0 || slices.Contains(stored, nil) || len(stored) != len(s[detectors[0].Name]) {
			return nil, fmt.Errorf("the calibration lacks scores for detector %q", d.Name)
		}
		scores := make([]float32, len(stored))
		for i, score := range stored {
			scores[i] = *score
		}
		columns = append(columns, scores)
	}
	return columns, nil
}

// OpenCalibration reads a calibration file. Its errors name the file.
func OpenCalibration(path string) (*Calibration, error) {
	return jsonfile.OpenPath(path, ReadCalibration)
}
