package detect

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/vitshield/vitshield/internal/atomicfile"
	"github.com/vitshield/vitshield/internal/jsonfile"
)

// A Calibration holds the scores of clean images, and no pixels. It is bound to the weights, preprocessing and detector settings
// that made it, and serves any rate of false alarms that its number of images supports. It is immutable.
type Calibration struct {
	binding binding
	preset  *Preset
	scores  [][]float32 // by detector, then by image
}

// Images returns the number of clean images.
func (c *Calibration) Images() int { return len(c.scores[0]) }

// Preset returns the settings that the calibration was made with, or false if it was made from a Config of the user's own.
func (c *Calibration) Preset() (Preset, bool) {
	if c.preset == nil {
		return Preset{}, false
	}
	return *c.preset, true
}

// Guard returns a guard with the calibration's own preset.
func (c *Calibration) Guard(m Models, o Options) (*Guard, error) {
	if c.preset == nil {
		return nil, errOwnDetectors
	}
	config, err := c.preset.Config(m)
	if err != nil {
		return nil, err
	}
	return New(config, c, o)
}

var errOwnDetectors = errors.New("the calibration was made from a Config and not a Preset: pass that Config to detect.New")

var calibrationHeader = jsonfile.Header{Format: "vitshield calibration", Version: 1}

type calibrationFile struct {
	jsonfile.Header
	Preset *Preset `json:"preset,omitempty"`
	binding
	Scores map[string][]*float32 `json:"scores"` // pointers, so that a null isn't read as zero
}

// Write writes the calibration as JSON.
func (c *Calibration) Write(w io.Writer) error {
	file := calibrationFile{calibrationHeader, c.preset, c.binding, map[string][]*float32{}}
	for i, d := range c.binding.Detectors {
		for image := range c.scores[i] {
			file.Scores[d.Name] = append(file.Scores[d.Name], &c.scores[i][image])
		}
	}
	return jsonfile.Write(w, file)
}

// Save writes the calibration to a file, whole or not at all.
func (c *Calibration) Save(path string) error { return atomicfile.Write(path, c.Write) }

// ReadCalibration reads what Write wrote.
func ReadCalibration(r io.Reader) (*Calibration, error) {
	var file calibrationFile
	if err := jsonfile.Read(r, calibrationHeader, &file); err != nil {
		return nil, err
	}
	if file.Model == "" || file.Rule == "" || len(file.Detectors) == 0 {
		return nil, errors.New(`the calibration lacks its "model", "rule" or "detectors"`)
	}
	c := &Calibration{binding: file.binding, preset: file.Preset}
	for _, d := range file.Detectors {
		stored := file.Scores[d.Name]
		if len(stored) == 0 || slices.Contains(stored, nil) || len(stored) != len(file.Scores[file.Detectors[0].Name]) {
			return nil, fmt.Errorf("the calibration lacks scores for detector %q", d.Name)
		}
		scores := make([]float32, len(stored))
		for i, score := range stored {
			scores[i] = *score
		}
		c.scores = append(c.scores, scores)
	}
	return c, nil
}

// OpenCalibration reads a calibration file. Its errors name the file.
func OpenCalibration(path string) (*Calibration, error) {
	return jsonfile.OpenPath(path, ReadCalibration)
}
