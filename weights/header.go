package weights

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
)

const (
	maxHeaderBytes = 100_000_000
	maxElements    = 1 << 30
	metadataKey    = "__metadata__"
	lengthBytes    = 8 // the header's length comes first
)

// typeBits is the width of each type in the format. The size of a tensor of any later type goes unchecked.
var typeBits = map[string]int64{
	"F4": 4, "F6_E2M3": 6, "F6_E3M2": 6,
	"BOOL": 8, "U8": 8, "I8": 8, "F8_E5M2": 8, "F8_E4M3": 8, "F8_E8M0": 8,
	"U16": 16, "I16": 16, "F16": 16, "BF16": 16,
	"U32": 32, "I32": 32, "F32": 32,
	"U64": 64, "I64": 64, "F64": 64, "C64": 64,
}

// entry describes one tensor in a header.
type entry struct {
	Type    string  `json:"dtype"`
	Shape   []int   `json:"shape"`
	Offsets []int64 `json:"data_offsets"` // first byte and one past the last, from the end of the header

	elements int
}

type header struct {
	entries   map[string]entry
	metadata  map[string]string
	dataStart int64
}

// readHeader reads and checks the header of a file of the given size, and leaves r at the tensors' data.
func readHeader(r io.Reader, size int64) (header, error) {
	if size == 0 {
		return header{}, errors.New("the file is empty")
	}
	var start [lengthBytes + 1]byte
	if _, err := io.ReadFull(r, start[:]); err != nil {
		return header{}, fmt.Errorf("the file is cut off or unreadable: %w", err)
	}
	length := binary.LittleEndian.Uint64(start[:])
	switch {
	case start[lengthBytes] != '{':
		return header{}, fmt.Errorf("not a safetensors file%s", recognise(start[:]))
	case length > maxHeaderBytes:
		return header{}, fmt.Errorf("its header claims %d bytes, over the limit of %d", length, maxHeaderBytes)
	case int64(length) > size-lengthBytes:
		return header{}, fmt.Errorf("the file is cut off: it has %d bytes and its header alone needs %d", size, lengthBytes+length)
	}
	text := io.LimitReader(io.MultiReader(bytes.NewReader(start[lengthBytes:]), r), int64(length))
	h, err := decodeHeader(json.NewDecoder(text))
	if err != nil {
		return header{}, fmt.Errorf("invalid header: %w", err)
	}
	h.dataStart = lengthBytes + int64(length)
	return h, h.checkRanges(size)
}

// recognise names the things that often stand where weights should be.
func recognise(start []byte) string {
	switch {
	case bytes.HasPrefix(start, []byte("version h")):
		return ` but a Git LFS pointer: run "git lfs pull" to fetch the weights`
	case bytes.HasPrefix(bytes.TrimLeft(start, "\ufeff \t\r\n"), []byte("<")):
		return " but an HTML page: download the raw file, not the page about it"
	case bytes.HasPrefix(start, []byte("PK\x03\x04")), bytes.HasPrefix(start, []byte("\x80\x02")):
		return " but a zip archive or a PyTorch pickle"
	}
	return ""
}

// decodeHeader goes key by key, because decoding into a map would hide duplicates.
func decodeHeader(d *json.Decoder) (header, error) {
	h := header{entries: map[string]entry{}}
	if _, err := d.Token(); err != nil {
		return h, err
	}
	seen := map[string]bool{}
	for d.More() {
		key, err := d.Token()
		if err != nil {
			return h, err
		}
		name, _ := key.(string)
		if seen[name] {
			return h, fmt.Errorf("duplicate key %q", name)
		}
		seen[name] = true
		if name == metadataKey {
			err = d.Decode(&h.metadata)
		} else {
			h.entries[name], err = decodeEntry(d)
		}
		if err != nil {
			return h, fmt.Errorf("%q: %w", name, err)
		}
	}
	if _, err := d.Token(); err != nil {
		return h, err
	}
	if _, err := d.Token(); !errors.Is(err, io.EOF) {
		return h, errors.New("text follows its closing brace")
	}
	return h, nil
}

func decodeEntry(d *json.Decoder) (e entry, err error) {
	if err := d.Decode(&e); err != nil {
		return e, err
	}
	if e.Type == "" || e.Shape == nil || len(e.Offsets) != 2 {
		return e, errors.New("a tensor needs a dtype, a shape and two data_offsets")
	}
	if e.elements, err = countElements(e.Shape); err != nil {
		return e, err
	}
	begin, end := e.Offsets[0], e.Offsets[1]
	if begin < 0 || end < begin {
		return e, fmt.Errorf("data_offsets %v are not a range", e.Offsets)
	}
	if bits, known := typeBits[e.Type]; known && end-begin != (bits*int64(e.elements)+7)/8 {
		return e, fmt.Errorf("%d bytes don't fit %s of shape %v", end-begin, e.Type, e.Shape)
	}
	return e, nil
}

func countElements(shape []int) (int, error) {
	n := int64(1)
	for _, size := range shape {
		if size < 0 {
			return 0, fmt.Errorf("shape %v has a negative size", shape)
		}
		if n *= int64(size); size > maxElements || n > maxElements {
			return 0, fmt.Errorf("shape %v is over the limit of %d elements", shape, maxElements)
		}
	}
	return int(n), nil
}

// checkRanges requires the tensors to cover the rest of the file exactly.
func (h header) checkRanges(fileSize int64) error {
	names := slices.SortedFunc(maps.Keys(h.entries), func(a, b string) int {
		return cmp.Or(slices.Compare(h.entries[a].Offsets, h.entries[b].Offsets), cmp.Compare(a, b))
	})
	var end int64
	for i, name := range names {
		offsets := h.entries[name].Offsets
		if offsets[0] < end {
			return fmt.Errorf("tensors %q and %q overlap", names[i-1], name)
		}
		if offsets[0] > end {
			return fmt.Errorf("there is a gap before tensor %q", name)
		}
		end = offsets[1]
	}
	switch have := fileSize - h.dataStart; {
	case have < end:
		return fmt.Errorf("the file is cut off: it holds %d of its tensors' %d bytes; download or copy it again", have, end)
	case have > end:
		return fmt.Errorf("%d bytes follow the last tensor", have-end)
	}
	return nil
}
