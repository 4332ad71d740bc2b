package dataset

import (
	"bufio"
	"bytes"
	"errors"
	"os"
	"strings"
)

// pathList walks the paths on standard input. It reads on only once a line has been answered.
func (w *walker) pathList() error {
	if w.Stdin == nil {
		return errors.New("there is no standard input to read paths from")
	}
	lines := bufio.NewScanner(decodeText(w.Stdin))
	lines.Split(scanLine)
	for !w.halted() && lines.Scan() {
		if strings.ContainsRune(lines.Text(), 0) {
			return errors.New("standard input must hold paths, one to a line, not binary data")
		}
		if path := cleanPath(lines.Text()); path != "" {
			w.path(path)
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return errors.New("standard input has a line of over 64 KiB, which can't be a path")
	}
	return lines.Err()
}

// scanLine ends a line at CR or LF, without waiting to see what follows. CRLF thus adds a blank line.
func scanLine(data []byte, atEOF bool) (advance int, line []byte, err error) {
	if i := bytes.IndexAny(data, "\r\n"); i >= 0 {
		return i + 1, data[:i], nil
	}
	return bufio.ScanLines(data, atEOF)
}

// cleanPath removes spaces, and the quotes that Windows' "Copy as path" adds, unless they are part of the name.
func cleanPath(line string) string {
	path := strings.TrimSpace(line)
	if len(path) > 2 && (path[0] == '"' || path[0] == '\'') && path[len(path)-1] == path[0] {
		path = path[1 : len(path)-1]
	}
	if path != line {
		if _, err := os.Lstat(line); err == nil {
			return line
		}
	}
	return path
}
