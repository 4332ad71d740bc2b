package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/vitshield/vitshield/internal/atomicfile"
)

// Whatever becomes part of a path in the cache must match one of these.
var (
	namePattern   = regexp.MustCompile(`^(\w[\w.-]*/\w[\w.-]*)(?:@(\w[\w.+-]*(?:/\w[\w.+-]*)*))?$`)
	commitPattern = regexp.MustCompile(`^[0-9a-f]{40}$`)
	hashPattern   = regexp.MustCompile(`^([0-9a-f]{40}|[0-9a-f]{64})$`)
)

var errBadName = errors.New("not a hub name of the form org/model or org/model@revision")

// repository is one revision of a model, and its place in the cache.
type repository struct {
	name     string
	revision string // a branch, a tag or a commit
	commit   string // empty until it is known
	pin      *pin   // nil unless the revision is a pinned one
	dir      string
}

func (c *Client) parse(name string) (*repository, error) {
	match := namePattern.FindStringSubmatch(name)
	if match == nil || strings.Contains(match[1], "--") {
		return nil, errBadName
	}
	r := &repository{name: match[1], revision: cmp.Or(match[2], "main")}
	if p := pins[r.name]; p != nil && (match[2] == "" || match[2] == p.commit) {
		r.pin, r.revision = p, p.commit
	}
	cache := cmp.Or(c.CacheDir, standardCache())
	if cache == "" {
		return nil, errors.New("there is no home folder for the cache: set HF_HOME")
	}
	r.dir = filepath.Join(cache, "models--"+strings.ReplaceAll(r.name, "/", "--"))
	if commitPattern.MatchString(r.revision) {
		r.commit = r.revision
	} else if ref, err := os.ReadFile(r.refPath(r.revision)); err == nil {
		r.commit = commitPattern.FindString(strings.TrimSpace(string(ref)))
	}
	return r, nil
}

func (r *repository) refPath(revision string) string { return filepath.Join(r.dir, "refs", revision) }

func (r *repository) blobPath(b blob) string { return filepath.Join(r.dir, "blobs", b.hash) }

func (r *repository) snapshotPath(file string) string {
	return filepath.Join(r.dir, "snapshots", r.commit, file)
}

// absencePath is that of an empty file which records that the commit has no such file.
func (r *repository) absencePath(file string) string {
	return filepath.Join(r.dir, ".no_exist", r.commit, file)
}

// has reports whether the snapshot holds file. It reads no content: a pinned file is known by its size
// and by the hash in the name of the blob that it links to.
func (r *repository) has(file string) bool {
	path := r.snapshotPath(file)
	if r.pin == nil {
		return exists(path)
	}
	want, ok := r.pin.files[file]
	if target, err := os.Readlink(path); err == nil && hashPattern.MatchString(filepath.Base(target)) {
		ok = ok && filepath.Base(target) == want.hash
	}
	return ok && hasSize(path, want.size)
}

// link puts a blob in the snapshot, under the blob's lock.
func (r *repository) link(file string, b blob) error {
	path := r.snapshotPath(file)
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	_ = os.Remove(r.absencePath(file)) // a wrong record, which Python would go on believing
	_ = os.Remove(path)                // a dangling or wrong link
	if os.Symlink(filepath.Join("..", "..", "blobs", b.hash), path) == nil || r.has(file) {
		return nil
	}
	return os.Rename(r.blobPath(b), path) // Windows allows links only in developer mode
}

// lock waits for the lock that Python also takes for a blob.
func (r *repository) lock(ctx context.Context, b blob) (io.Closer, error) {
	dir := filepath.Join(filepath.Dir(r.dir), ".locks", filepath.Base(r.dir))
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, fmt.Errorf("%w (HF_HOME moves the cache)", err)
	}
	lock := flock.New(filepath.Join(dir, b.hash+".lock"), flock.SetPermissions(0o664))
	// Some cluster file systems have no locks. There two downloads write the same bytes to the same places.
	if _, err := lock.TryLockContext(ctx, 50*time.Millisecond); err != nil && !errors.Is(err, errors.ErrUnsupported) {
		return nil, err
	}
	return lock, nil
}

// saveRef records the commit of a branch or tag. A pinned commit stands in for main where nothing else
// does, so that Python finds the model by name when offline.
func (r *repository) saveRef() error {
	switch {
	case r.revision != r.commit:
		return writeNote(r.refPath(r.revision), r.commit)
	case r.pin != nil && !exists(r.refPath("main")):
		return writeNote(r.refPath("main"), r.commit)
	}
	return nil
}

func writeNote(path, text string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	return atomicfile.Write(path, func(w io.Writer) error {
		_, err := io.WriteString(w, text)
		return err
	})
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func hasSize(path string, size int64) bool {
	info, err := os.Stat(path)
	return err == nil && info.Size() == size
}
