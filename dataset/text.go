package dataset

import (
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxTextBytes = 256 << 20

// decodeText follows a byte-order mark. Without one the bytes pass as they are, as those of file names must.
func decodeText(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

func readText(file entry) (string, error) {
	r, err := file.open()
	if err != nil {
		return "", err
	}
	defer r.Close()
	size, err := file.size()
	if err != nil {
		return "", err
	}
	if size < 0 || size > maxTextBytes {
		return "", fmt.Errorf("the file is over the limit of %d MiB", maxTextBytes>>20)
	}
	text, err := io.ReadAll(decodeText(r))
	return lineEnds.Replace(string(text)), err
}

// readNames reads a list of classes, one to a line.
func readNames(file entry) ([]string, error) {
	text, err := readText(file)
	var names []string
	for line := range strings.Lines(text) {
		if name := strings.TrimSpace(line); name != "" {
			names = append(names, name)
		}
	}
	return names, describe(file.path, err)
}
