package eval

import (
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
	"github.com/vitshield/vitshield/pixels"
)

// A key is a digest of everything that a piece of work depends on.
type key string

// fleeting starts the key of work that has no full description, and of all that is made from it. Another run could mean
// something else by such a key, so its work stays in memory.
const fleeting = "~"

func (k key) lasts() bool { return !strings.HasPrefix(string(k), fleeting) }

func keyOf(parts ...any) key {
	h, prefix := sha256.New(), ""
	for _, part := range parts {
		if k, ok := part.(key); ok && !k.lasts() {
			prefix = fleeting
		}
		_, _ = fmt.Fprintf(h, "%q", fmt.Sprint(part))
	}
	return key(prefix + hex.EncodeToString(h.Sum(nil)[:16]))
}

// described returns the key of something's settings or, if it has none, a fleeting key for its name.
func described(settings, name string) key {
	if settings == "" {
		return fleeting + keyOf(name)
	}
	return keyOf(settings)
}

// keyScheme is part of every key. The keys of scheme 1 could stand for two attacks at once, so none of its work is read.
const keyScheme = 2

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

func (f facts) has(keys ...key) bool {
	for _, k := range keys {
		if _, ok := f[k]; !ok {
			return false
		}
	}
	return true
}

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
	s.roots = []string{folder}
	for _, other := range others {
		if _, err := os.ReadDir(other); err != nil {
			return nil, err
		}
		s.roots = append(s.roots, other, filepath.Join(other, WorkName))
	}
	return s, os.MkdirAll(folder, 0o777)
}

func (k key) folder(root string) string { return filepath.Join(root, string(k[:2]), string(k[2:])) }

// load reads what the folders hold of a subject, unless it has been read before.
func (s *store) load(subject key) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.known[subject] != nil {
		return nil
	}
	known := facts{}
	for _, root := range s.roots {
		entries, err := os.ReadDir(subject.folder(root))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		for _, entry := range entries {
			// Hidden files are unfinished writes, or what a copy between systems left.
			if name := entry.Name(); strings.HasSuffix(name, ".json") && name[0] != '.' {
				file, err := jsonfile.OpenPath(filepath.Join(subject.folder(root), name), readFacts)
				if err != nil {
					return fmt.Errorf("%w; delete that file, and its work will be redone", err)
				}
				maps.Copy(known, file.Facts)
			}
		}
	}
	s.known[subject] = known
	return nil
}

// facts returns a copy of what is known of a subject that has been loaded.
func (s *store) facts(subject key) facts {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.known[subject])
}

func readFacts(r io.Reader) (file factsFile, err error) {
	err = jsonfile.Read(r, factsHeader, &file)
	return file, err
}

// add records facts about a subject that has been loaded.
func (s *store) add(subject key, news facts) error {
	s.mu.Lock()
	maps.Copy(s.known[subject], news)
	s.mu.Unlock()
	lasting := maps.Clone(news)
	maps.DeleteFunc(lasting, func(fact key, _ float64) bool { return !fact.lasts() })
	if len(lasting) == 0 || !s.saves(subject) {
		return nil
	}
	return s.write(subject, string(keyOf(lasting))+".json", func(w io.Writer) error {
		return json.NewEncoder(w).Encode(factsFile{factsHeader, lasting})
	})
}

func (s *store) saves(subject key) bool { return s.roots != nil && subject.lasts() }

func (s *store) write(subject key, name string, fill func(io.Writer) error) error {
	folder := subject.folder(s.roots[0])
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return err
	}
	return atomicfile.Write(filepath.Join(folder, name), fill)
}

const imageFile = "image.png"

func (s *store) addImage(subject key, img image.Image) error {
	if !s.saves(subject) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.images[subject] = img
		return nil
	}
	return s.write(subject, imageFile, func(w io.Writer) error { return pixels.EncodePNG(w, img) })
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
