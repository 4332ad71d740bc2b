package hub

import (
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/vitshield/vitshield/weights"
)

const (
	model       = "org/model"
	modelDir    = "models--org--model"
	mockCommit  = "0123456789abcdef0123456789abcdef01234567"
	olderCommit = "fedcba9876543210fedcba9876543210fedcba98" // has no files beyond those in the cache
	token       = "secret"
)

var tensors = strings.Repeat("0123456789", 10_000)

// mock plays the hub on loopback: small files behind a relative redirect, large ones on a second host.
// As a mirror it serves everything itself, and its errors have no headers.
type mock struct {
	*testing.T
	client *Client
	files  map[string]string
	mirror bool
	// interfere may answer in the mock's place. It sees the nth GET of the weights, from 1.
	interfere func(w http.ResponseWriter, r *http.Request, n int) bool
	// edit may change the headers that describe a file.
	edit func(http.Header)

	storage  *httptest.Server
	mu       sync.Mutex
	requests int
	ranges   []string // of each GET of the weights
}

func newMock(t *testing.T) *mock {
	m := &mock{T: t, files: map[string]string{configName: `{"model_type":"vit"}`, preprocessorName: "{}", weights.FileName: tensors}}
	hub := httptest.NewServer(http.HandlerFunc(m.serveHub))
	m.storage = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" {
			t.Error("the token followed a redirect to another host")
		}
		w.Header().Set("ETag", `"`+strings.Repeat("e", 64)+`"`) // the storage's own, which is no hash of the file
		m.serveFile(w, r)
	}))
	t.Cleanup(hub.Close)
	t.Cleanup(m.storage.Close)
	m.client = &Client{Endpoint: hub.URL, Token: token, CacheDir: t.TempDir(), firstPause: time.Millisecond}
	return m
}

func (m *mock) blob(file string) blob {
	content := m.files[file]
	hash := fmt.Sprintf("%x", sha1.Sum(fmt.Appendf(nil, "blob %d\x00%s", len(content), content)))
	if path.Ext(file) == ".safetensors" {
		hash = fmt.Sprintf("%x", sha256.Sum256([]byte(content)))
	}
	return blob{hash, int64(len(content))}
}

func (m *mock) serveHub(w http.ResponseWriter, r *http.Request) {
	m.mu.Lock()
	m.requests++
	m.mu.Unlock()
	file, h := path.Base(r.URL.Path), w.Header()
	refuse := func(status int, code string) {
		if !m.mirror {
			h.Set("X-Error-Code", code)
		}
		w.WriteHeader(status)
	}
	revision, _ := url.PathUnescape(path.Base(path.Dir(r.URL.EscapedPath())))
	_, found := m.files[file]
	switch {
	case r.Header.Get("Authorization") != "Bearer "+token || !strings.Contains(r.URL.Path, "/"+model+"/resolve/"):
		refuse(http.StatusUnauthorized, "RepoNotFound")
		return
	case revision == olderCommit:
		refuse(http.StatusNotFound, "EntryNotFound")
		return
	case !slices.Contains([]string{"main", "refs/pr/1", mockCommit}, revision):
		refuse(http.StatusNotFound, "RevisionNotFound")
		return
	case !found:
		if !m.mirror {
			h.Set("X-Repo-Commit", mockCommit)
		}
		refuse(http.StatusNotFound, "EntryNotFound")
		return
	}
	b, location := m.blob(file), ""
	h.Set("X-Repo-Commit", mockCommit)
	switch {
	case m.mirror || strings.HasPrefix(r.URL.Path, "/cached/"):
		h.Set("ETag", `W/"`+b.hash+`"`)
	case path.Ext(file) == ".safetensors":
		h.Set("X-Linked-Etag", `"`+b.hash+`"`)
		h.Set("X-Linked-Size", strconv.FormatInt(b.size, 10))
		location = m.storage.URL + "/" + file + "?signature=private"
	default:
		location = "/cached" + r.URL.EscapedPath()
	}
	if m.edit != nil {
		m.edit(h)
	}
	if location != "" {
		http.Redirect(w, r, location, http.StatusTemporaryRedirect)
		return
	}
	m.serveFile(w, r)
}

func (m *mock) serveFile(w http.ResponseWriter, r *http.Request) {
	file := path.Base(r.URL.Path)
	if file == weights.FileName && r.Method == http.MethodGet {
		m.mu.Lock()
		m.ranges = append(m.ranges, r.Header.Get("Range"))
		n, interfere := len(m.ranges), m.interfere
		m.mu.Unlock()
		if interfere != nil && interfere(w, r, n) {
			return
		}
	}
	http.ServeContent(w, r, file, time.Time{}, strings.NewReader(m.files[file]))
}

// sendPart promises the rest of the weights, and sends a tenth of them.
func sendPart(w http.ResponseWriter, r *http.Request) {
	whole := httptest.NewRecorder()
	http.ServeContent(whole, r, "", time.Time{}, strings.NewReader(tensors))
	w.Header().Set("Content-Length", whole.Header().Get("Content-Length"))
	w.Header().Set("Content-Range", whole.Header().Get("Content-Range"))
	w.WriteHeader(whole.Code)
	_, _ = w.Write(whole.Body.Next(len(tensors) / 10))
	w.(http.Flusher).Flush()
}

func (m *mock) cachePath(parts ...string) string {
	return filepath.Join(m.client.CacheDir, modelDir, filepath.Join(parts...))
}

func (m *mock) partialPath() string {
	return m.cachePath("blobs", m.blob(weights.FileName).hash+".incomplete")
}

func (m *mock) check(err error) {
	m.Helper()
	if err != nil {
		m.Fatal(err)
	}
}

// fetch expects a snapshot with exactly the mock's files.
func (m *mock) fetch(name string) {
	m.Helper()
	dir, err := m.client.Fetch(m.Context(), name)
	m.check(err)
	if dir != m.cachePath("snapshots", mockCommit) {
		m.Errorf("the snapshot is at %s", dir)
	}
	names, _ := fs.Glob(os.DirFS(dir), "*")
	if len(names) != len(m.files) {
		m.Errorf("the snapshot holds %v", names)
	}
	for file, want := range m.files {
		if got, err := os.ReadFile(filepath.Join(dir, file)); !bytes.Equal(got, []byte(want)) {
			m.Errorf("%s differs (%v)", file, err)
		}
	}
}

// fetchWarm expects the same without a request.
func (m *mock) fetchWarm(name string) {
	m.Helper()
	before := m.requests
	m.fetch(name)
	if m.requests != before {
		m.Errorf("%d requests for a cached model", m.requests-before)
	}
}

// fail expects an error, and nothing in the cache that a later run would take for the weights.
func (m *mock) fail(name, cause string) {
	m.Helper()
	_, err := m.client.Fetch(m.Context(), name)
	if err == nil || !strings.Contains(err.Error(), cause) || !strings.Contains(err.Error(), name) || strings.Contains(err.Error(), "signature") {
		m.Errorf("error %v, want one that names %s and says %q", err, name, cause)
	}
	if exists(m.cachePath("snapshots", mockCommit, weights.FileName)) || exists(m.cachePath("blobs", m.blob(weights.FileName).hash)) {
		m.Error("the weights are in the cache")
	}
}

func (m *mock) setInterference(f func(http.ResponseWriter, *http.Request, int) bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.interfere = f
}

func (m *mock) wantRanges(want ...string) {
	m.Helper()
	m.mu.Lock()
	defer m.mu.Unlock()
	if diff := cmp.Diff(want, m.ranges); diff != "" {
		m.Errorf("requests for the weights: %s", diff)
	}
}

// pin makes the mock's model a pinned one.
func (m *mock) pin() {
	p := &pin{mockCommit, map[string]blob{}}
	for file := range m.files {
		p.files[file] = m.blob(file)
	}
	pins[model] = p
	m.Cleanup(func() { delete(pins, model) })
}
