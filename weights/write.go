package weights

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/x448/float16"

	"github.com/vitshield/vitshield/internal/kernel"
)

// DType is the type in which a tensor is stored.
type DType int

// The types that Write can store. BF16 and F16 round to the nearest value. Int8 stores each row as whole
// numbers, with their factors in a companion tensor NAME.scale.
const (
	F32 DType = iota
	BF16
	F16
	Int8
)

var typeNames = map[DType]string{F32: "F32", BF16: "BF16", F16: "F16", Int8: "I8"}

// String returns the name that a safetensors header gives the type.
func (d DType) String() string { return typeNames[d] }

// Tensor is a tensor to be written.
type Tensor struct {
	Name  string
	Shape []int
	DType DType
	// Read fills dst with the elements from offset on. Write asks for whole rows (slices of the first
	// dimension) in order, and goes through an Int8 tensor twice.
	Read func(offset int, dst []float32) error
}

// output is one tensor of the file, with the source and the encoding of its rows.
type output struct {
	entry
	name   string
	source Tensor
	encode encoder
}

// Write streams tensors to w as one safetensors file. The same input gives the same bytes.
func Write(w io.Writer, tensors []Tensor, metadata map[string]string) error {
	var outputs []output
	for _, t := range tensors {
		planned, err := plan(t)
		if err != nil {
			return fmt.Errorf("tensor %q: %w", t.Name, err)
		}
		outputs = append(outputs, planned...)
	}
	// With the widest types first every tensor is aligned, which readers that map the file rely on.
	slices.SortStableFunc(outputs, func(a, b output) int { return cmp.Compare(typeBits[b.Type], typeBits[a.Type]) })
	head, err := encodeHeader(outputs, metadata)
	if err != nil {
		return err
	}
	buffer := bufio.NewWriterSize(w, chunkBytes)
	if _, err := buffer.Write(head); err != nil {
		return err
	}
	for _, o := range outputs {
		if err := o.stream(buffer); err != nil {
			return fmt.Errorf("tensor %q: %w", o.source.Name, err)
		}
	}
	return buffer.Flush()
}

// plan returns what the file holds for t: the tensor itself and, for Int8, its scales.
func plan(t Tensor) ([]output, error) {
	elements, err := countElements(t.Shape)
	if err != nil {
		return nil, err
	}
	o := output{name: t.Name, source: t, entry: entry{Type: t.DType.String(), Shape: append([]int{}, t.Shape...), elements: elements}}
	switch t.DType {
	case F32:
		o.encode = appendF32
	case BF16:
		o.encode = appendBF16
	case F16:
		o.encode = appendF16
	case Int8:
		if len(t.Shape) == 0 || elements == 0 {
			return nil, errors.New("a scalar or an empty tensor has no rows to store as Int8")
		}
		q := quantizer{row: make([]int8, elements/t.Shape[0])}
		o.encode = q.appendValues
		scales := entry{Type: F32.String(), Shape: t.Shape[:1], elements: t.Shape[0]}
		return []output{o, {entry: scales, name: t.Name + scaleSuffix, source: t, encode: q.appendScale}}, nil
	default:
		return nil, fmt.Errorf("unknown type %d", t.DType)
	}
	return []output{o}, nil
}

func encodeHeader(outputs []output, metadata map[string]string) ([]byte, error) {
	fields := map[string]any{}
	var end int64
	for _, o := range outputs {
		if fields[o.name] != nil || o.name == metadataKey {
			return nil, fmt.Errorf("the tensor name %q is already taken", o.name)
		}
		begin := end
		end += int64(o.elements) * typeBits[o.Type] / 8
		o.Offsets = []int64{begin, end}
		fields[o.name] = o.entry
	}
	if len(metadata) > 0 {
		fields[metadataKey] = metadata
	}
	text, err := json.Marshal(fields)
	if err != nil {
		return nil, err
	}
	for len(text)%8 != 0 {
		text = append(text, ' ')
	}
	if len(text) > maxHeaderBytes {
		return nil, fmt.Errorf("the header would take %d bytes, over the limit of %d", len(text), maxHeaderBytes)
	}
	return append(binary.LittleEndian.AppendUint64(nil, uint64(len(text))), text...), nil
}

func (o output) stream(w io.Writer) error {
	if o.elements == 0 {
		return nil
	}
	total, _ := countElements(o.source.Shape)
	columns := 1
	if len(o.source.Shape) > 0 {
		columns = total / o.source.Shape[0]
	}
	values := make([]float32, min(total, max(1, chunkBytes/4/columns)*columns))
	var encoded []byte
	for offset := 0; offset < total; offset += len(values) {
		values = values[:min(len(values), total-offset)]
		err := o.source.Read(offset, values)
		if err != nil {
			return err
		}
		encoded = encoded[:0]
		for row := range slices.Chunk(values, columns) {
			if encoded, err = o.encode(encoded, row); err != nil {
				return err
			}
		}
		if _, err := w.Write(encoded); err != nil {
			return err
		}
	}
	return nil
}

// encoder appends the stored form of one row.
type encoder func(dst []byte, row []float32) ([]byte, error)

func appendF32(dst []byte, row []float32) ([]byte, error) {
	return binary.Append(dst, binary.LittleEndian, row)
}

func appendBF16(dst []byte, row []float32) ([]byte, error) {
	for _, v := range row {
		bits := math.Float32bits(v)
		if math.IsNaN(float64(v)) {
			bits |= 1 << 22 // rounding could turn it into a number
		} else {
			bits += 0x7fff + bits>>16&1 // to nearest, ties to even
		}
		dst = binary.LittleEndian.AppendUint16(dst, uint16(bits>>16))
	}
	return dst, nil
}

func appendF16(dst []byte, row []float32) ([]byte, error) {
	for _, v := range row {
		half := float16.Fromfloat32(v)
		if half.IsInf(0) && !math.IsInf(float64(v), 0) {
			return nil, fmt.Errorf("%g is too large for F16", v)
		}
		dst = binary.LittleEndian.AppendUint16(dst, half.Bits())
	}
	return dst, nil
}

// quantizer encodes both halves of an Int8 tensor.
type quantizer struct{ row []int8 }

func (q quantizer) appendValues(dst []byte, row []float32) ([]byte, error) {
	kernel.QuantizeRow(q.row, row)
	return binary.Append(dst, binary.LittleEndian, q.row)
}

func (q quantizer) appendScale(dst []byte, row []float32) ([]byte, error) {
	scale := kernel.QuantizeRow(q.row, row)
	if math.IsNaN(float64(scale)) {
		return nil, errors.New("an infinite value or NaN can't be stored as Int8")
	}
	return appendF32(dst, []float32{scale})
}
