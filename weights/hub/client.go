// Package hub downloads checkpoints by name into the Hugging Face cache, which it shares with Python.
//
// A file enters the cache only once its hash is checked, an interrupted download resumes, and a
// checkpoint that is already cached needs no network.
package hub

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/vitshield/vitshield/weights"
)

// Client fetches checkpoints. It is safe for concurrent use, and processes may share a cache.
type Client struct {
	Endpoint string // the hub or a mirror; https://huggingface.co if empty
	Token    string // for private and gated repositories; sent to Endpoint's host alone
	CacheDir string // the standard cache if empty
	Offline  bool   // use the cache alone

	// Progress, if set, hears how many bytes of a file have arrived. Cached files aren't reported.
	Progress func(file string, done, total int64)
	// Waiting, if set, hears of a pause that the server asked for, as it does when a rate limit is spent.
	Waiting func(cause error, pause time.Duration)
	// Accept, if set, sees a checkpoint's JSON files before its weights are downloaded, and stops that with any error
	// but weights.ErrMissing. A call of the model's loader is enough.
	Accept func(settings fs.FS) error
	// HTTP makes the requests, under this package's own rule for redirects; http.DefaultClient if nil.
	HTTP *http.Client
	// StallTimeout is how long a server may stay silent before the request is tried again; 30 s if zero.
	StallTimeout time.Duration

	firstPause time.Duration // between attempts; tests shorten it
	impatient  bool          // one attempt only
}

// Open returns the files of a checkpoint: those in a local folder if there is one of that name, or else
// those that Fetch gets. What looks like a mistyped path is an error, and is never sent to the hub.
//
// A LoRA adapter without weights beside it is joined to the base model that it names.
func (c *Client) Open(ctx context.Context, nameOrFolder string) (fs.FS, error) {
	own, err := c.open(ctx, nameOrFolder)
	if err != nil {
		return nil, err
	}
	local := isFolder(nameOrFolder)
	// Like transformers, this takes the base model of an adapter on the hub from its name, whatever lies beside it.
	if !holds(own, weights.AdapterConfigName) || local && holdsWeights(own) {
		return own, nil
	}
	whole, err := c.withBase(ctx, own, local)
	if err != nil {
		return nil, fmt.Errorf("%s: the adapter's base model: %w", nameOrFolder, err)
	}
	return whole, nil
}

func (c *Client) open(ctx context.Context, nameOrFolder string) (fs.FS, error) {
	info, statErr := os.Stat(nameOrFolder)
	if statErr == nil {
		if !info.IsDir() {
			return nil, fmt.Errorf("%s is a file: name the folder that holds %s and the weights", nameOrFolder, configName)
		}
		return os.DirFS(nameOrFolder), nil
	}
	repo, err := c.parse(nameOrFolder)
	if errors.Is(err, errBadName) {
		if !errors.Is(statErr, fs.ErrNotExist) {
			return nil, statErr
		}
		return nil, fmt.Errorf("%s: no such folder, and %w", nameOrFolder, err)
	}
	if err == nil && repo.name == nameOrFolder && repo.pin == nil && !isFolder(repo.dir) && isFolder(filepath.Dir(repo.name)) {
		return nil, fmt.Errorf("%s: no such folder (if you mean a model on the hub, write %[1]s@main)", nameOrFolder)
	}
	return c.fetchFiles(ctx, nameOrFolder)
}

func (c *Client) fetchFiles(ctx context.Context, name string) (fs.FS, error) {
	dir, err := c.Fetch(ctx, name)
	if err != nil {
		return nil, err
	}
	return os.DirFS(dir), nil
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
