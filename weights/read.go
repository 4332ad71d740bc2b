package weights

import (
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"sync"
	"unsafe"

	"github.com/x448/float16"
)

// scaleSuffix names the companion of an 8-bit tensor.
const scaleSuffix = ".scale"

// stored is a tensor in an open file.
type stored struct {
	entry
	fileName string
	data     io.ReaderAt
	start    int64
	scales   func() ([]float32, error) // a factor for each row; nil unless the tensor is quantised
}

// attachScales moves each 8-bit tensor's companion out of sight.
func attachScales(tensors map[string]*stored) error {
	for name, t := range tensors {
		companion := tensors[name+scaleSuffix]
		if t.Type != "I8" || companion == nil {
			continue
		}
		if companion.Type != "F32" || len(t.Shape) == 0 || companion.elements != t.Shape[0] {
			return fmt.Errorf("%s: tensor %q must hold one F32 for each row of shape %v", companion.fileName, name+scaleSuffix, t.Shape)
		}
		t.scales = sync.OnceValues(func() ([]float32, error) {
			scales := make([]float32, companion.elements)
			return scales, companion.read(0, scales)
		})
		delete(tensors, name+scaleSuffix)
	}
	return nil
}

const chunkBytes = 128 << 10

var (
	chunks       = sync.Pool{New: func() any { return new([chunkBytes]byte) }}
	littleEndian = binary.NativeEndian.Uint16([]byte{1, 0}) == 1
)

// decoders turn the bytes of each readable type into float32.
var decoders = map[string]func(dst []float32, src []byte){
	"F32": func(dst []float32, src []byte) {
		for i := range dst {
			dst[i] = math.Float32frombits(binary.LittleEndian.Uint32(src[4*i:]))
		}
	},
	"BF16": func(dst []float32, src []byte) {
		for i := range dst {
			dst[i] = math.Float32frombits(uint32(binary.LittleEndian.Uint16(src[2*i:])) << 16)
		}
	},
	"F16": func(dst []float32, src []byte) {
		for i := range dst {
			dst[i] = float16.Frombits(binary.LittleEndian.Uint16(src[2*i:])).Float32()
		}
	},
	"F64": func(dst []float32, src []byte) {
		for i := range dst {
			dst[i] = float32(math.Float64frombits(binary.LittleEndian.Uint64(src[8*i:])))
		}
	},
	"I8": func(dst []float32, src []byte) {
		for i, b := range src[:len(dst)] {
			dst[i] = float32(int8(b))
		}
	},
}

func (t *stored) read(offset int, dst []float32) error {
	decode := decoders[t.Type]
	switch {
	case decode == nil:
		return fmt.Errorf("type %s can't be read as weights", t.Type)
	case t.Type == "I8" && t.scales == nil:
		return fmt.Errorf("type I8 needs a companion tensor whose name ends in %s", scaleSuffix)
	case offset < 0 || len(dst) > t.elements-offset:
		return fmt.Errorf("%d elements from %d on are outside shape %v", len(dst), offset, t.Shape)
	case len(dst) == 0:
		return nil
	case t.Type == "F32" && littleEndian:
		return t.readBytes(unsafe.Slice((*byte)(unsafe.Pointer(&dst[0])), 4*len(dst)), 4*int64(offset))
	}
	chunk := chunks.Get().(*[chunkBytes]byte)
	defer chunks.Put(chunk)
	width := int(typeBits[t.Type] / 8)
	for done := 0; done < len(dst); {
		n := min(len(dst)-done, chunkBytes/width)
		if err := t.readBytes(chunk[:n*width], int64(offset+done)*int64(width)); err != nil {
			return err
		}
		decode(dst[done:done+n], chunk[:])
		done += n
	}
	if t.scales != nil {
		return t.rescale(offset, dst)
	}
	return nil
}

func (t *stored) readBytes(dst []byte, offset int64) error {
	if n, err := t.data.ReadAt(dst, t.start+offset); n < len(dst) {
		return fmt.Errorf("reading its data: %w", err)
	}
	return nil
}

// rescale multiplies each element by its row's factor. The elements may start and end within a row.
func (t *stored) rescale(offset int, dst []float32) error {
	scales, err := t.scales()
	if err != nil {
		return err
	}
	columns := t.elements / len(scales)
	for len(dst) > 0 {
		scale, n := scales[offset/columns], min(len(dst), columns-offset%columns)
		for i := range dst[:n] {
			dst[i] *= scale
		}
		dst, offset = dst[n:], offset+n
	}
	return nil
}
