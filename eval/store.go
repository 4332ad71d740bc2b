package eval

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"image"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"
	"sync"

	"github.com/vitshield/vitshield/internal/atomicfile"
	"github.com/vitshield/vitshield/internal/jsonfile"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/pixels"
)

// A key is a digest of everything that a piece of work depends on.
type key string

func keyOf(parts ...any) key {
	h := sha256.New()
	for _, part := range parts {
		if data, ok := part.([]byte); ok {
			part = sha256.Sum256(data)
		}
		_, _ = fmt.Fprintf(h, "%q", fmt.Sprint(part))
	}
	return key(hex.EncodeToString(h.Sum(nil)[:16]))
}

// Identify names all that a model's answers depend on, for a Settings field.
func Identify(m nn.Model) string {
	info := m.Info()
	return strings.TrimSpace(fmt.Sprintf("%s at %v, %+v %s", info.ID, info.Precision, info.Preprocess, info.Hooks))
}

// release returns this module's tagged version, so that an upgrade redoes stored work. Builds between tags share their work.
func release() string {
	const module = "github.com/vitshield/vitshield"
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, m := range append(build.Deps, &build.Main) {
			if m.Path == module && strings.HasPrefix(m.Version, "v") && !strings.Contains(m.Version, "-") {
				return m.Version
			}
		}
	}
	return "development"
}

// facts is what is known of one subject, which is mostly an image: labels, scores and norms.
type facts map[key]float64

type factsFile struct {
	jsonfile.Header
	Facts facts `json:"facts"`
}

var factsHeader = jsonfile.Header{Format: "vitshield eval facts", Version: 1}

// A store keeps work in a folder for each subject. A file is named by its content and never changes, so several processes can
// write to one store, and stores merge by copying.
type store struct {
	roots []string // the first is written to; with none, everything stays in memory

	mu     sync.Mutex
	known  map[key]facts
	images map[key]image.Image
}

func openStore(folder string, others []string) (*store, error) {
	s := &store{known: map[key]facts{}, images: map[key]image.Image{}}
	if folder == "" {
		if len(others) > 0 {
			return nil, errors.New("merging needs a folder to work in")
		}
		return s, nil
	}
	for _, other := range others {
		if _, err := os.ReadDir(other); err != nil {
			return nil, err
		}
	}
	s.roots = append([]string{folder}, others...)
	return s, os.MkdirAll(folder, 0o777)
}

func (k key) folder(root string) string { return filepath.Join(root, string(k[:2]), string(k[2:])) }

// facts returns a copy of what is known of a subject.
func (s *store) facts(subject key) (facts, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if known, ok := s.known[subject]; ok {
		return maps.Clone(known), nil
	}
	known := facts{}
	for _, root := range s.roots {
		entries, err := os.ReadDir(subject.folder(root))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		for _, entry := range entries {
			// Hidden files are unfinished writes, or what a copy between systems left.
			if name := entry.Name(); strings.HasSuffix(name, ".json") && name[0] != '.' {
				file, err := jsonfile.OpenPath(filepath.Join(subject.folder(root), name), readFacts)
				if err != nil {
					return nil, fmt.Errorf("%w; delete that file, and its work will be redone", err)
				}
				maps.Copy(known, file.Facts)
			}
		}
	}
	s.known[subject] = known
	return maps.Clone(known), nil
}

func readFacts(r io.Reader) (file factsFile, err error) {
	err = jsonfile.Read(r, factsHeader, &file)
	return file, err
}

// add records facts about a subject that has been looked up before.
func (s *store) add(subject key, news facts) error {
	data, err := json.Marshal(factsFile{factsHeader, news})
	if err == nil {
		err = s.write(subject, string(keyOf(data))+".json", data)
	}
	if err == nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		maps.Copy(s.known[subject], news)
	}
	return err
}

func (s *store) write(subject key, name string, data []byte) error {
	if s.roots == nil {
		return nil
	}
	folder := subject.folder(s.roots[0])
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return err
	}
	return atomicfile.Write(filepath.Join(folder, name), func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

const imageFile = "image.png"

func (s *store) addImage(subject key, img image.Image) error {
	if s.roots == nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.images[subject] = img
		return nil
	}
	var png bytes.Buffer
	if err := pixels.EncodePNG(&png, img); err != nil {
		return err
	}
	return s.write(subject, imageFile, png.Bytes())
}

// image returns what opens a subject's image, or nil if the store lacks it.
func (s *store) image(subject key) func() (image.Image, error) {
	for _, root := range s.roots {
		path := filepath.Join(subject.folder(root), imageFile)
		if _, err := os.Stat(path); err == nil {
			return func() (image.Image, error) { return pixels.Open(path) }
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if img, ok := s.images[subject]; ok {
		return func() (image.Image, error) { return img, nil }
	}
	return nil
}
