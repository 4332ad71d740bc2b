package work

import (
	"bytes"
	"encoding/json"
	"image"

	"github.com/vitshield/vitshield/pixels"
)

// A Picture is an 8-bit image, or none, as a part of a piece.
type Picture struct{ Image image.Image }

// MarshalJSON returns the image as a PNG file.
func (p Picture) MarshalJSON() ([]byte, error) {
	var file bytes.Buffer
	if p.Image != nil {
		if err := pixels.EncodePNG(&file, p.Image); err != nil {
			return nil, err
		}
	}
	return json.Marshal(file.Bytes())
}

// UnmarshalJSON reads what MarshalJSON wrote.
func (p *Picture) UnmarshalJSON(text []byte) error {
	var file []byte
	err := json.Unmarshal(text, &file)
	if len(file) > 0 {
		p.Image, err = pixels.Decode(bytes.NewReader(file))
	}
	return err
}
