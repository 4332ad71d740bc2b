package pixels

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"encoding/hex"
	"io"
)

func inspectPNG(f *file) error {
	const signatureBytes, headerBytes, checksumBytes = 8, 8, 4
	var xmp, profile textChunk
	frames := 0
	_, rest, err := take(f.data, signatureBytes)
	for err == nil && len(rest) >= headerBytes {
		kind, size := string(rest[4:headerBytes]), uint64(binary.BigEndian.Uint32(rest))
		var body []byte
		if body, rest, err = take(rest[headerBytes:], size+checksumBytes); err != nil {
			break
		}
		body = body[:size]
		switch kind {
		case "IDAT":
			frames = max(frames, 1)
		case "fcTL": // one ahead of the pixels describes them; any other starts a new frame
			if frames++; frames > 1 {
				return errFrames
			}
		case "eXIf":
			f.exif = body
		case "tEXt", "zTXt", "iTXt":
			switch key, value, _ := bytes.Cut(body, []byte{0}); string(key) {
			case "XML:com.adobe.xmp":
				xmp = textChunk{kind, value}
			case "Raw profile type exif":
				profile = textChunk{kind, value}
			}
		case "IEND":
			f.xmp = xmp.text()
			// ImageMagick stores EXIF as text: a name, a length, then lines of hex.
			if words := bytes.Fields(profile.text()); f.exif == nil && len(words) > 2 {
				f.exif, _ = hex.AppendDecode(nil, bytes.Join(words[2:], nil))
			}
			return nil
		}
	}
	return errCutOff
}

// A textChunk is one of PNG's three kinds of text, less its keyword.
type textChunk struct {
	kind  string
	value []byte
}

// text returns as much as can be read, up to Pillow's limit of 1 MiB.
func (c textChunk) text() []byte {
	const limit = 1 << 20
	text, compressed := c.value, false
	switch {
	case len(text) < 2:
	case c.kind == "zTXt":
		text, compressed = text[1:], true
	case c.kind == "iTXt": // a flag, a method, a language and a translated keyword come first
		fields := bytes.SplitN(text[2:], []byte{0}, 3)
		text, compressed = fields[len(fields)-1], text[0] == 1
	}
	if compressed {
		r, err := zlib.NewReader(bytes.NewReader(text))
		if err != nil {
			return nil
		}
		text, _ = io.ReadAll(io.LimitReader(r, limit))
	}
	return text[:min(len(text), limit)]
}
