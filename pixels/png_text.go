package pixels

import (
	"bytes"
	"encoding/hex"
	"errors"
	"io"

	"github.com/klauspost/compress/zlib"
)

// pngMetadata holds the last chunk of each kind that can give an orientation.
type pngMetadata struct{ exif, profile, xmp textChunk }

func (m *pngMetadata) add(c chunk) {
	if c.kind == "eXIf" {
		m.exif = textChunk{c.kind, c.body}
		return
	}
	switch key, value, _ := bytes.Cut(c.body, []byte{0}); string(key) {
	case "exif":
		m.exif = textChunk{c.kind, value}
	case "Raw profile type exif":
		m.profile = textChunk{c.kind, value}
	case "XML:com.adobe.xmp":
		m.xmp = textChunk{c.kind, value}
	}
}

func (m *pngMetadata) read() (exif, xmp []byte) {
	exif = m.exif.text()
	// ImageMagick stores EXIF as text: an empty line, a name, a length, then lines of hex.
	if lines := bytes.SplitN(m.profile.text(), []byte("\n"), 4); m.exif.kind == "" && len(lines) == 4 {
		exif, _ = hex.AppendDecode(nil, bytes.Map(dropSpace, lines[3]))
	}
	return exif, m.xmp.text()
}

// A textChunk is one of PNG's three kinds of text, less its keyword.
type textChunk struct {
	kind  string
	value []byte
}

// text does as Pillow: it unpacks 1 MiB at most, keeps text that is cut off, and drops text that is corrupt.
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
		text, err = io.ReadAll(io.LimitReader(r, limit))
		if err != nil && !errors.Is(err, io.ErrUnexpectedEOF) {
			return nil
		}
	}
	return text
}

func dropSpace(r rune) rune {
	if r <= ' ' {
		return -1
	}
	return r
}
