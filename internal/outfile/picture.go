package outfile

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"image"
	"image/png"
	"io"
	"path/filepath"
	"strings"

	"github.com/vitshield/vitshield/internal/atomicfile"
	"github.com/vitshield/vitshield/internal/jsonfile"
)

// CheckPicture is Check for WritePicture. Not even force replaces one of the inputs.
func CheckPicture(path string, force bool, inputs ...string) error {
	if !strings.EqualFold(filepath.Ext(path), ".png") {
		return fmt.Errorf("--out %s: the picture is a PNG file, so end its name in .png", path)
	}
	if err := CheckNotInput(path, inputs, ""); err != nil {
		return err
	}
	return Check(path, force, isOwnPicture)
}

// WritePicture writes a PNG file, whole or not at all. It bears a mark with its own checksum, so that it can be told
// from a photograph, and from a copy that someone has drawn on.
func WritePicture(path string, picture image.Image) error {
	var file bytes.Buffer
	if err := png.Encode(&file, picture); err != nil {
		return err
	}
	body := bytes.TrimSuffix(file.Bytes(), lastChunk)
	return atomicfile.Write(path, func(w io.Writer) error {
		_, err := w.Write(append(body, markedEnd(body)...))
		return err
	})
}

var lastChunk = chunk("IEND", "")

func chunk(kind, data string) []byte {
	c := binary.BigEndian.AppendUint32(nil, uint32(len(data)))
	c = append(c, kind+data...)
	return binary.BigEndian.AppendUint32(c, crc32.ChecksumIEEE(c[4:]))
}

// markedEnd returns the chunks that end a marked file.
func markedEnd(body []byte) []byte {
	return append(chunk("tEXt", fmt.Sprintf("Software\x00vitshield %x", sha256.Sum256(body))), lastChunk...)
}

func isOwnPicture(path string) error {
	const maxBytes = 64 << 20
	file, err := jsonfile.OpenPath(path, func(r io.Reader) ([]byte, error) {
		return io.ReadAll(io.LimitReader(r, maxBytes))
	})
	if err != nil {
		return err
	}
	body := file[:max(0, len(file)-len(markedEnd(nil)))]
	if !bytes.Equal(file[len(body):], markedEnd(body)) {
		return errors.New("it is not a picture as vitshield wrote it")
	}
	return nil
}
