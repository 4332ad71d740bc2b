// Package work keeps the finished pieces of a long job, so that the job goes on from there after a kill.
package work

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"image"
	"image/color"
	"os"
	"path/filepath"
	"strings"

	"github.com/vitshield/vitshield/internal/atomicfile"
	"github.com/vitshield/vitshield/internal/setting"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/pixels"
)

// A Folder holds a file for each piece: its checksum, and its JSON. The folder appears with the first piece, and only
// its owner can read it, since pieces may be the user's pictures. The empty Folder keeps nothing.
type Folder string

// suffix ends a piece's name. A release that computes pieces differently changes the number.
const suffix = ".piece1"

// Beside returns the folder for the job that writes out.
func Beside(out string) Folder {
	if absolute, err := filepath.Abs(out); err == nil {
		out = absolute
	}
	return Folder(out + ".work")
}

// InCache returns the folder for a job that writes no file, named by words such as its arguments. Where the user has
// no cache folder that can be written, it keeps nothing.
func InCache(words ...string) Folder {
	cache, err := os.UserCacheDir()
	root := filepath.Join(cache, "vitshield")
	if err != nil || os.MkdirAll(root, 0o700) != nil || atomicfile.Check(filepath.Join(root, "probe")) != nil {
		return ""
	}
	here, _ := os.Getwd()
	name := sha256.Sum256(fmt.Appendf(nil, "%q %q", here, words))
	return Beside(filepath.Join(root, fmt.Sprintf("%.8x", name)))
}

// Do returns the piece that the key names, from the folder if it is there and whole, or else from compute. It is safe
// for concurrent use. The key lists all that the piece depends on: an image counts by its pixels, a model by its
// identity, and anything else by its JSON. A key with an empty string in it, or a model without an ID, stands for
// something that can't be named, and its piece is not kept.
func Do[T any](f Folder, key []any, compute func() (T, error)) (T, error) {
	path := f.path(key)
	if path == "" {
		return compute()
	}
	if stored, ok := read[T](path); ok {
		return stored, nil
	}
	piece, err := compute()
	if err != nil {
		return piece, err
	}
	if err := write(path, piece); err != nil {
		return piece, fmt.Errorf("keeping the work so far: %w", err)
	}
	return piece, nil
}

func (f Folder) path(key []any) string {
	if f == "" {
		return ""
	}
	hash := sha256.New()
	for _, part := range key {
		switch value := part.(type) {
		case image.Image:
			part = identify(value)
		case nn.Model:
			part = setting.ModelIdentity(value)
		}
		if part == "" || json.NewEncoder(hash).Encode(part) != nil {
			return ""
		}
	}
	return filepath.Join(string(f), fmt.Sprintf("%.16x%s", hash.Sum(nil), suffix))
}

// identify names an image by its size, colours and transparency. A malformed one has no name.
func identify(img image.Image) string {
	if pixels.Validate(img) != nil {
		return ""
	}
	name := fmt.Sprint(img.Bounds().Size(), Digest(img))
	if pixels.HasTransparency(img) {
		name += Digest(pixels.OnBackground(img, color.White)) + Digest(pixels.OnBackground(img, color.Black))
	}
	if unrounded, ok := img.(*pixels.Image); ok {
		exact, _ := binary.Append(nil, binary.LittleEndian, unrounded.Pix)
		name += fmt.Sprintf("%x", sha256.Sum256(exact))
	}
	return name
}

// Digest returns the SHA-256 of an image's stored 8-bit colours, or nothing for a malformed image. Stored training
// states depend on it.
func Digest(img image.Image) string {
	rgba, err := pixels.ToRGBA(img)
	if err != nil {
		return ""
	}
	return fmt.Sprintf("%x", sha256.Sum256(rgba.Pix))
}

func read[T any](path string) (piece T, ok bool) {
	file, err := os.ReadFile(path)
	sum, text, _ := bytes.Cut(file, []byte("\n"))
	if err != nil || string(sum) != fmt.Sprintf("%x", sha256.Sum256(text)) {
		return piece, false
	}
	err = json.Unmarshal(text, &piece)
	return piece, err == nil
}

// write needs no rename or sync: a piece that is cut short fails its checksum, and is computed again.
func write(path string, piece any) error {
	text, err := json.Marshal(piece)
	if err != nil {
		return nil //nolint:nilerr // a piece with a NaN in it is the caller's to report
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return os.WriteFile(path, fmt.Appendf(nil, "%x\n%s", sha256.Sum256(text), text), 0o600)
}

// Started reports whether an earlier run left pieces.
func (f Folder) Started() bool { return len(f.pieces()) > 0 }

// Remove deletes the pieces, and the folder if it holds nothing else. What it can't delete does no harm.
func (f Folder) Remove() {
	pieces := f.pieces()
	for _, path := range pieces {
		_ = os.Remove(path)
	}
	if info, err := os.Lstat(string(f)); err == nil && info.IsDir() {
		_ = os.Remove(string(f))
	}
}

func (f Folder) pieces() (paths []string) {
	entries, _ := os.ReadDir(string(f))
	for _, e := range entries {
		if strings.HasSuffix(e.Name(), suffix) {
			paths = append(paths, filepath.Join(string(f), e.Name()))
		}
	}
	return paths
}
