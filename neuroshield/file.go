package neuroshield

import (
	"compress/gzip"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/vitshield/vitshield/internal/atomicfile"
	"github.com/vitshield/vitshield/internal/jsonfile"
	"github.com/vitshield/vitshield/nn"
)

// A shield's file is the signature, a version byte, and a gzip stream. That holds, little-endian: the length and the JSON of the
// binding; α and the number of masks; and a maskHeader and the bits of each mask, in the order of a pass.
const (
	signature = "vitshield shield"
	version   = 1

	maxBindingBytes = 1 << 12
	maxLayers       = 1 << 10
	maxMaskWords    = 1 << 24 // of a whole file: 128 MiB, where ViT-B takes 2
)

type masksHeader struct {
	Alpha float32
	Masks uint32
}

type maskHeader struct {
	Kind          nn.Kind
	Layer         uint16
	Tokens, Width uint16
}

// Save writes the shield to a file, whole or not at all.
func (s *Shield) Save(path string) error { return atomicfile.Write(path, s.Write) }

// Write writes the shield in the format that Read takes.
func (s *Shield) Write(w io.Writer) error {
	model, err := json.Marshal(s.model)
	if err != nil {
		return err
	}
	if _, err := w.Write(append([]byte(signature), version)); err != nil {
		return err
	}
	z := gzip.NewWriter(w)
	return errors.Join(put(z, uint32(len(model)), model), s.writeMasks(z), z.Close())
}

func (s *Shield) writeMasks(w io.Writer) error {
	values := []any{masksHeader{s.alpha, uint32(len(s.masks))}}
	for _, site := range s.sites() {
		m := s.masks[site]
		values = append(values, maskHeader{site.Kind, uint16(site.Layer), uint16(m.Tokens), uint16(m.Width)}, m.Bits)
	}
	return put(w, values...)
}

func put(w io.Writer, values ...any) error {
	for _, v := range values {
		if err := binary.Write(w, binary.LittleEndian, v); err != nil {
			return err
		}
	}
	return nil
}

// Open reads a shield's file.
func Open(path string) (*Shield, error) { return jsonfile.OpenPath(path, Read) }

// Read reads what Write wrote. It refuses a file whose masks would take more than 128 MiB.
func Read(r io.Reader) (*Shield, error) {
	head, err := io.ReadAll(io.LimitReader(r, int64(len(signature)+1)))
	switch {
	case err != nil:
		return nil, err
	case len(head) <= len(signature) || string(head[:len(signature)]) != signature:
		return nil, errors.New(`not a shield: "vitshield shield fit" makes one`)
	case head[len(signature)] != version:
		return nil, fmt.Errorf("the shield's format is version %d, and this program reads version %d", head[len(signature)], version)
	}
	s, err := readBody(r)
	if err != nil {
		return nil, fmt.Errorf("the shield is damaged: %w", err)
	}
	return s, nil
}

func readBody(r io.Reader) (*Shield, error) {
	z, err := gzip.NewReader(r)
	if err != nil {
		return nil, err
	}
	s := &Shield{masks: map[nn.Site]*nn.Mask{}}
	if s.model, err = readBinding(z); err != nil {
		return nil, err
	}
	if err := s.readMasks(z); err != nil {
		return nil, err
	}
	// Reaching the end is what checks the stream's checksum.
	if extra, err := io.Copy(io.Discard, io.LimitReader(z, 1)); err != nil {
		return nil, err
	} else if extra > 0 {
		return nil, errors.New("there is data after the last mask")
	}
	return s, nil
}

func readBinding(r io.Reader) (b binding, err error) {
	var size uint32
	if err := binary.Read(r, binary.LittleEndian, &size); err != nil {
		return b, err
	}
	text, err := io.ReadAll(io.LimitReader(r, int64(min(size, maxBindingBytes))))
	if err != nil {
		return b, err
	}
	if err := json.Unmarshal(text, &b); err != nil {
		return b, err
	}
	if b.Layers < 1 || b.Layers > maxLayers {
		return b, fmt.Errorf("its model has %d layers", b.Layers)
	}
	return b, nil
}

func (s *Shield) readMasks(r io.Reader) error {
	var all masksHeader
	if err := binary.Read(r, binary.LittleEndian, &all); err != nil {
		return err
	}
	if err := checkAlpha(all.Alpha); err != nil {
		return err
	}
	if all.Masks == 0 {
		return errors.New("it has no masks")
	}
	s.alpha = all.Alpha
	words := 0
	for range all.Masks {
		var h maskHeader
		if err := binary.Read(r, binary.LittleEndian, &h); err != nil {
			return err
		}
		site, tokens, width := nn.Site{Kind: h.Kind, Layer: int(h.Layer)}, int(h.Tokens), int(h.Width)
		oneKind := h.Kind&Sites != 0 && h.Kind&(h.Kind-1) == 0
		if !oneKind || site.Layer >= s.model.Layers || s.masks[site] != nil || tokens == 0 || tokens > s.model.Tokens || width == 0 {
			return fmt.Errorf("it has an impossible or repeated mask: %+v", h)
		}
		if words += tokens * ((width + 63) / 64); words > maxMaskWords {
			return errors.New("its masks would take more than 128 MiB")
		}
		mask := nn.NewMask(tokens, width, s.alpha)
		if err := binary.Read(r, binary.LittleEndian, mask.Bits); err != nil {
			return err
		}
		if hasStrayBits(mask) {
			return fmt.Errorf("the mask of %v in layer %d picks neurons past its width", site.Kind, site.Layer)
		}
		s.masks[site] = mask
	}
	return nil
}

func hasStrayBits(m *nn.Mask) bool {
	for token := range m.Tokens {
		for channel := m.Width; channel%64 != 0; channel++ {
			if m.Has(token, channel) {
				return true
			}
		}
	}
	return false
}
