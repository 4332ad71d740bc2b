package pixels

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
)

const (
	exifPrefix     = "Exif\x00\x00"
	tagMake        = 271
	tagOrientation = 274
)

// tags returns the file's EXIF tags. Damaged metadata is no reason to refuse an image, so it gives those that it can.
func (f *file) tags() directory {
	data := bytes.TrimPrefix(f.exif, []byte(exifPrefix))
	data = bytes.TrimPrefix(data, []byte(exifPrefix)) // some programs write it twice
	dir, _ := firstDirectory(data)
	return dir
}

// orientation returns the file's EXIF orientation or, failing that and as in Pillow, the one in its XMP.
func (f *file) orientation() int {
	if tag := f.tags().field(tagOrientation); tag.count > 0 {
		return tag.integer(0)
	}
	for rest := f.xmp; len(rest) > 0; {
		_, rest, _ = bytes.Cut(rest, []byte("tiff:Orientation"))
		for _, opening := range []string{`="`, ">"} {
			value, found := bytes.CutPrefix(rest, []byte(opening))
			if found && len(value) > 0 && value[0]-'0' <= 9 {
				return int(value[0] - '0')
			}
		}
	}
	return 1
}

// A directory is a table of tags, as TIFF, EXIF and the index of a multi-picture JPEG store them.
type directory struct {
	data   []byte // what offsets count from
	order  binary.ByteOrder
	fields map[uint16]field
	next   uint32
	flaw   error // in a tag that could shape a TIFF file's picture
}

const entryBytes = 12

// firstDirectory reads the directory that a TIFF header points to. Beside an error it returns the tags that are there.
func firstDirectory(data []byte) (directory, error) {
	d := directory{data: data, order: binary.LittleEndian}
	if len(data) < 8 || !starts("II*\x00", "MM\x00*", "II\x00*", "MM*\x00")(data) {
		return d, errCutOff
	}
	if data[0] == 'M' {
		d.order = binary.BigEndian
	}
	return d.at(d.order.Uint32(data[4:]))
}

// at reads another directory as Pillow does. It keeps a tag's first entry, skips one whose values can't fit in the data
// beside those before it, and gives up at one whose values lie past the end.
func (d directory) at(offset uint32) (directory, error) {
	d.fields, d.next = map[uint16]field{}, 0
	head, rest, err := take(d.data, uint64(offset)+2)
	if err != nil {
		return d, err
	}
	size := entryBytes * int(d.order.Uint16(head[offset:]))
	var total uint64
	gaveUp := false
	for entry := range slices.Chunk(rest[:min(size, len(rest)/entryBytes*entryBytes)], entryBytes) {
		tag := d.order.Uint16(entry)
		f, valueBytes := d.fieldOf(entry)
		first, repeated := d.fields[tag]
		if valueBytes > 4 && !repeated {
			total += valueBytes
		}
		var flaw error
		switch {
		case valueBytes == 0:
		case repeated && (len(f.bytes) > 1<<10 || !bytes.Equal(first.bytes, f.bytes)):
			flaw = ambiguous("a tag has two values")
		case repeated:
		case valueBytes > 4 && total > uint64(len(d.data)):
			flaw = errCutOff
		case f.bytes == nil || gaveUp:
			flaw, gaveUp = errCutOff, true
		default:
			d.fields[tag] = f
		}
		if flaw != nil && shapesPicture(tag) {
			d.flaw = flaw
		}
	}
	if len(rest) < size+4 {
		return d, errCutOff
	}
	d.next = d.order.Uint32(rest[size:])
	return d, nil
}

// A field is the values of a tag. The zero value stands for one that is absent.
type field struct {
	kind  uint16
	count int
	bytes []byte
	order binary.ByteOrder
}

// Kinds of field.
const (
	kindShort, kindLong, kindRatio                                   = 3, 4, 5
	kindSignedByte, kindSignedShort, kindSignedLong, kindSignedRatio = 6, 8, 9, 10
	kindFloat, kindDouble, kindOffset, kindLong8                     = 11, 12, 13, 16
)

var kindBytes = [...]uint64{1: 1, 1, 2, 4, 8, 1, 1, 2, 4, 8, 4, 8, 4, kindLong8: 8}

// fieldOf returns a field without bytes if they lie past the end, and a size of zero for an unknown kind.
func (d directory) fieldOf(entry []byte) (f field, size uint64) {
	kind, count := d.order.Uint16(entry[2:]), d.order.Uint32(entry[4:])
	if int(kind) < len(kindBytes) {
		size = kindBytes[kind] * uint64(count)
	}
	values := entry[8:]
	if size > 4 {
		_, values, _ = take(d.data, uint64(d.order.Uint32(entry[8:])))
	}
	values, _, _ = take(values, size)
	return field{kind, int(count), values, d.order}, size
}

func (d directory) field(tag uint16) field { return d.fields[tag] }

// number returns value i, or NaN for a field of bytes or text. A negative integer comes out large.
func (f field) number(i int) float64 {
	v := f.bytes[i*int(kindBytes[f.kind]):]
	switch f.kind {
	case kindSignedByte:
		return float64(v[0])
	case kindShort, kindSignedShort:
		return float64(f.order.Uint16(v))
	case kindLong, kindSignedLong, kindOffset:
		return float64(f.order.Uint32(v))
	case kindLong8:
		return float64(f.order.Uint64(v))
	case kindRatio:
		return float64(f.order.Uint32(v)) / float64(f.order.Uint32(v[4:]))
	case kindSignedRatio:
		return float64(int32(f.order.Uint32(v))) / float64(int32(f.order.Uint32(v[4:])))
	case kindFloat:
		return float64(math.Float32frombits(f.order.Uint32(v)))
	case kindDouble:
		return math.Float64frombits(f.order.Uint64(v))
	}
	return math.NaN()
}

// integer returns value i, limited to 31 bits, or -1 if it is no whole number.
func (f field) integer(i int) int {
	if v := f.number(i); v >= 0 && v == math.Trunc(v) {
		return int(min(v, math.MaxInt32))
	}
	return -1
}

// integer returns a tag's first value.
func (d directory) integer(tag uint16, absent int) int {
	if f := d.field(tag); f.count > 0 {
		return f.integer(0)
	}
	return absent
}
