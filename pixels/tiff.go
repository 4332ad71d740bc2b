package pixels

import (
	"bytes"
	"encoding/binary"
	"errors"
)

// TIFF tags.
const (
	tagSubfileType = 254
	tagCompression = 259
	tagMake        = 271
	tagOrientation = 274
	tagPlanes      = 284
	tagSamples     = 277
	tagXMP         = 700
	tagMPEntries   = 0xb002
	tagDNGVersion  = 50706
)

func inspectTIFF(f *file) error {
	const (
		preview, mask = 1, 4 // bits of the subfile type
		maxParts      = 64
	)
	dir, err := firstDirectory(f.data)
	if err != nil {
		return err
	}
	switch compression := dir.number(tagCompression); {
	case dir.number(tagSubfileType)&preview != 0 || dir.value(tagDNGVersion) != nil:
		return errors.New("it starts with a preview, as camera raw files do: convert it to JPEG or PNG")
	case compression == 6 || compression == 7:
		return errors.New("JPEG compression inside TIFF is not supported")
	case dir.number(tagPlanes) == 2 && dir.number(tagSamples) > 1: // the decoder would take the planes for pixels
		return errors.New("separate colour planes are not supported")
	}
	f.exif, f.xmp = f.data, dir.value(tagXMP)
	for parts := 1; dir.next != 0; parts++ {
		if dir, err = dir.at(dir.next); err != nil {
			return err
		}
		if dir.number(tagSubfileType)&(preview|mask) == 0 || parts == maxParts {
			return errFrames
		}
	}
	return nil
}

// A directory is a table of tags, as TIFF, EXIF and the index of a multi-picture JPEG store them. The zero value has no tags.
type directory struct {
	data    []byte // what offsets count from
	order   binary.ByteOrder
	entries []byte
	next    uint32
}

const entryBytes = 12

// firstDirectory reads the directory that a TIFF header points to. Beside an error it returns the tags that are there.
func firstDirectory(data []byte) (directory, error) {
	d := directory{data: data, order: binary.LittleEndian}
	if len(data) < 8 {
		return d, errCutOff
	}
	if data[0] == 'M' {
		d.order = binary.BigEndian
	}
	return d.at(d.order.Uint32(data[4:]))
}

func (d directory) at(offset uint32) (directory, error) {
	d.entries, d.next = nil, 0
	head, rest, err := take(d.data, uint64(offset)+2)
	if err != nil {
		return d, err
	}
	size := entryBytes * int(d.order.Uint16(head[offset:]))
	d.entries = rest[:min(size, len(rest))]
	if len(rest) < size+4 {
		return d, errCutOff
	}
	d.next = d.order.Uint32(rest[size:])
	return d, nil
}

// value returns a tag's bytes, or nil if it is absent or not of bytes, text or unsigned integers.
func (d directory) value(tag uint16) []byte {
	for e := d.entries; len(e) >= entryBytes; e = e[entryBytes:] {
		widths := [...]uint64{1: 1, 2: 1, 3: 2, 4: 4, 7: 1}
		kind := int(d.order.Uint16(e[2:]))
		if d.order.Uint16(e) != tag || kind >= len(widths) {
			continue
		}
		size, offset := widths[kind]*uint64(d.order.Uint32(e[4:])), uint64(d.order.Uint32(e[8:]))
		if size <= 4 {
			return e[8:][:size]
		}
		if offset+size <= uint64(len(d.data)) {
			return d.data[offset:][:size]
		}
	}
	return nil
}

// number returns the value of a tag that holds one integer, or else zero.
func (d directory) number(tag uint16) uint32 {
	switch v := d.value(tag); len(v) {
	case 2:
		return uint32(d.order.Uint16(v))
	case 4:
		return d.order.Uint32(v)
	}
	return 0
}

const exifPrefix = "Exif\x00\x00"

// tags returns the file's EXIF tags. Damaged metadata is no reason to refuse an image, so it gives those that it can.
func (f *file) tags() directory {
	dir, _ := firstDirectory(bytes.TrimPrefix(f.exif, []byte(exifPrefix)))
	return dir
}
