package pixels

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"image"
	"image/color"
	"image/jpeg"
	"slices"
)

// JPEG markers.
const (
	markerSOF0 = 0xc0
	markerRST0 = 0xd0
	markerSOI  = 0xd8
	markerEOI  = 0xd9
	markerSOS  = 0xda
	markerDRI  = 0xdd
	markerAPP1 = 0xe1
	markerAPP2 = 0xe2
)

// maxScans bounds the decoder's time, since each scan, however short, costs a pass over the image. Encoders write about ten.
const maxScans = 100

func inspectJPEG(f *file) error {
	var index []byte // of further pictures, from its own start to the file's end
	layout, scans := jpegLayout{data: f.data}, 0
	for marker, rest := byte(markerSOI), f.data[2:]; marker != markerEOI; {
		var body []byte
		var err error
		if marker, body, rest, err = nextSegment(rest); err != nil {
			return err
		}
		end := len(f.data) - len(rest)
		switch {
		case marker == markerSOS:
			if scans++; scans > maxScans {
				return fmt.Errorf("it is over the limit of %d scans", maxScans)
			}
			layout.starts = append(layout.starts[:0], end)
		case scans > 0: // metadata counts only ahead of the pixels
			if len(layout.starts) < maxIntervals {
				layout.starts = append(layout.starts, end)
			}
		case marker == markerSOF0:
			layout.frame = end - len(body)
		case marker == markerDRI && len(body) == 2:
			layout.interval = int(binary.BigEndian.Uint16(body))
		case marker == markerAPP1 && f.exif == nil && starts(exifPrefix)(body):
			f.exif = body
		case marker == markerAPP1 && starts("http://ns.adobe.com/xap/1.0/\x00")(body):
			f.xmp = body
		case marker == markerAPP2 && starts("MPF\x00")(body):
			index = f.data[end-len(body)+4:]
		}
	}
	if hasMoreFrames(f, index) {
		return errFrames
	}
	switch decodeWhole := f.decode; {
	case f.config.ColorModel == color.RGBAModel:
		// The decoder would repeat subsampled green and blue. Told that the file is JFIF, it hands over the planes as they are.
		const jfif = "\xff\xd8\xff\xe0\x00\x07JFIF\x00"
		f.planes = rgbPlanes
		f.decode = func() (image.Image, error) { return parse(append([]byte(jfif), f.data[2:]...), jpeg.Decode) }
	case scans == 1 && len(layout.starts) < maxIntervals:
		f.decode = func() (image.Image, error) {
			if img := layout.decode(); img != nil {
				return img, nil
			}
			return decodeWhole()
		}
	}
	return nil
}

// nextSegment skips coded data and padding up to the next marker, and returns it with the bytes that belong to it.
func nextSegment(data []byte) (marker byte, body, rest []byte, err error) {
	for marker == 0 || marker == 0xff {
		i := bytes.IndexByte(data, 0xff)
		if i < 0 || i+1 == len(data) {
			return 0, nil, nil, errCutOff
		}
		marker, data = data[i+1], data[i+1:]
	}
	data = data[1:]
	if marker >= markerRST0 && marker <= markerEOI {
		return marker, nil, data, nil
	}
	if len(data) < 2 {
		return 0, nil, nil, errCutOff
	}
	body, rest, err = take(data[2:], max(uint64(data[0])<<8|uint64(data[1]), 2)-2)
	return marker, body, rest, err
}

// hasMoreFrames tells a multi-picture file (MPO) from a photo that carries previews, a depth map or a gain map. Both use the
// same index. Phones leave the type of their extras undefined, as Pillow does that of its frames: such a picture is taken
// for a frame when it has the first one's size, isn't a gain map, and the file names no camera.
func hasMoreFrames(f *file, index []byte) bool {
	const (
		recordBytes           = 16
		undefined, multiFrame = 0, 2
		maxPictures           = 64
		headerBytes           = 1 << 18
	)
	dir, _ := firstDirectory(index) // a damaged index leads to no pictures
	records := dir.value(tagMPEntries)
	if len(records) > maxPictures*recordBytes {
		return true
	}
	for ; len(records) >= 2*recordBytes; records = records[recordBytes:] {
		record := records[recordBytes:]
		_, picture, _ := take(index, uint64(dir.order.Uint32(record[8:])))
		picture = picture[:min(len(picture), headerBytes)]
		class := byte(dir.order.Uint32(record) >> 16)
		if class == multiFrame && starts("\xff\xd8")(picture) {
			return true
		}
		if class == undefined && f.tags().value(tagMake) == nil && sameSize(f.config, picture) && !isGainMap(picture) {
			return true
		}
	}
	return false
}

func sameSize(first image.Config, picture []byte) bool {
	config, err := parse(picture, jpeg.DecodeConfig)
	return err == nil && config.Width == first.Width && config.Height == first.Height
}

// isGainMap looks for the namespaces of Adobe and Android, of Apple, and of ISO.
func isGainMap(picture []byte) bool {
	return slices.ContainsFunc([]string{"hdr-gain-map", "HDRGainMap", "urn:iso:std:iso:ts:21496"},
		func(name string) bool { return bytes.Contains(picture, []byte(name)) })
}
