package main

import (
	"bytes"
	"encoding/binary"
	"errors"
	"image"
	"io"

	"github.com/gen2brain/avif"

	"github.com/vitshield/vitshield/pixels"
)

var avifFormat = pixels.Format{
	Name:         "AVIF", // pixels knows this format's signature
	DecodeConfig: decodeConfig,
	Decode:       avif.Decode,
	// The decoder's WebAssembly memory holds the planes and two copies of the pixels, and is copied as it grows. That
	// comes to 124 bytes with alpha and 8 bits a sample, and deeper samples are twice the size.
	BytesPerPixel: 256,
}

// decoder has room for an AVIF image of 16 megapixels. The default budget would stop at 3.
var decoder = pixels.Decoder{Formats: []pixels.Format{avifFormat}, Budget: pixels.NewBudget(4 << 30)}

// decodeConfig refuses the files that this decoder would show otherwise than a browser does. It reads only the first
// picture of a sequence, and ignores the boxes that turn or mirror a picture.
func decodeConfig(r io.Reader) (image.Config, error) {
	data, err := io.ReadAll(r)
	if err != nil {
		return image.Config{}, err
	}
	for rest := data; len(rest) >= 8; {
		size := uint64(binary.BigEndian.Uint32(rest))
		if size == 1 && len(rest) >= 16 {
			size = binary.BigEndian.Uint64(rest[8:])
		}
		if size < 8 || size > uint64(len(rest)) { // the last box may leave its size open
			size = uint64(len(rest))
		}
		switch kind := string(rest[4:8]); {
		case kind == "moov":
			return image.Config{}, errors.New("it is a sequence of pictures")
		case kind == "meta" && isTurned(rest[:size]):
			return image.Config{}, errors.New("it is stored turned or mirrored")
		}
		rest = rest[size:]
	}
	return avif.DecodeConfig(bytes.NewReader(data))
}

func isTurned(meta []byte) bool {
	turns := bytes.Count(meta, []byte("irot")) - bytes.Count(meta, []byte("irot\x00"))
	return turns > 0 || bytes.Contains(meta, []byte("imir"))
}
