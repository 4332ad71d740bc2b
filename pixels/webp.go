package pixels

import (
	"encoding/binary"
	"errors"
)

func inspectWebP(f *file) error {
	const headerBytes = 8
	f.planes = webpPlanes
	rest, _, err := take(f.data[headerBytes:], max(uint64(binary.LittleEndian.Uint32(f.data[4:])), 4))
	if err != nil {
		return err
	}
	frames := 0
	for rest = rest[4:]; len(rest) >= headerBytes; {
		kind := string(rest[:4])
		var body []byte
		if body, rest, err = take(rest[headerBytes:], uint64(binary.LittleEndian.Uint32(rest[4:]))); err != nil {
			return err
		}
		rest = rest[min(len(body)%2, len(rest)):] // padding
		switch kind {
		case "ANMF":
			frames++
		case "EXIF":
			f.exif = body
		case "XMP ":
			f.xmp = body
		}
	}
	switch {
	case frames > 1:
		return errFrames
	case frames == 1:
		return errors.New("it is an animation of one frame: save it as a still image")
	}
	return nil
}
