// Package hub downloads checkpoints by name into the Hugging Face cache, which it shares with Python.
//
// A file enters the cache only once its hash is checked, an interrupted download resumes, and a
// checkpoint that is already cached needs no network.
package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Client fetches checkpoints. It is safe for concurrent use, and processes may share a cache.
type Client struct {
	Endpoint string // the hub or a mirror; https://huggingface.co if empty
	Token    string // for private and gated repositories; sent to Endpoint's host alone
	CacheDir string // the standard cache if empty
	Offline  bool   // use the cache alone

	// Progress, if set, hears how many bytes of a file have arrived. Cached files aren't reported.
	Progress func(file string, done, total int64)
	// HTTP makes the requests, under this package's own rule for redirects; http.DefaultClient if nil.
	HTTP *http.Client
	// StallTimeout is how long a server may stay silent before the request is tried again; 30 s if zero.
	StallTimeout time.Duration

	firstPause time.Duration // between attempts; tests shorten it
}

// FromEnv returns a client set up by the variables that Python's huggingface_hub reads: HF_ENDPOINT, HF_TOKEN
// (or the token that "hf auth login" saved), HF_HUB_CACHE, HF_HOME, HF_HUB_OFFLINE and HF_HUB_DOWNLOAD_TIMEOUT.
func FromEnv() *Client {
	seconds, _ := strconv.ParseUint(os.Getenv("HF_HUB_DOWNLOAD_TIMEOUT"), 10, 31)
	return &Client{
		Endpoint:     os.Getenv("HF_ENDPOINT"),
		Token:        savedToken(),
		CacheDir:     standardCache(),
		Offline:      isTrue(cmp.Or(os.Getenv("HF_HUB_OFFLINE"), os.Getenv("TRANSFORMERS_OFFLINE"))),
		StallTimeout: time.Duration(seconds) * time.Second,
	}
}

// Open returns the files of a checkpoint: those in a local folder if there is one of that name, or else
// those that Fetch gets. What looks like a mistyped path is an error, and is never sent to the hub.
func (c *Client) Open(ctx context.Context, nameOrFolder string) (fs.FS, error) {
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
	dir, err := c.Fetch(ctx, nameOrFolder)
	if err != nil {
		return nil, err
	}
	return os.DirFS(dir), nil
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func isTrue(value string) bool {
	return slices.Contains([]string{"1", "ON", "YES", "TRUE"}, strings.ToUpper(value))
}

func savedToken() string {
	if isTrue(os.Getenv("HF_HUB_DISABLE_IMPLICIT_TOKEN")) {
		return ""
	}
	token := cmp.Or(os.Getenv("HF_TOKEN"), os.Getenv("HUGGING_FACE_HUB_TOKEN"))
	if token == "" {
		saved, _ := os.ReadFile(cmp.Or(envPath("HF_TOKEN_PATH"), within(hubHome(), "token")))
		token = string(saved)
	}
	return strings.TrimSpace(token)
}

func standardCache() string {
	return cmp.Or(envPath("HF_HUB_CACHE"), envPath("HUGGINGFACE_HUB_CACHE"), within(hubHome(), "hub"))
}

func hubHome() string {
	return cmp.Or(envPath("HF_HOME"), within(cmp.Or(envPath("XDG_CACHE_HOME"), inHome(".cache")), "huggingface"))
}

// envPath expands a leading tilde, as Python does: container files and service units leave it in place.
func envPath(variable string) string {
	path := os.Getenv(variable)
	if rest, ok := strings.CutPrefix(filepath.ToSlash(path), "~/"); ok {
		return inHome(rest)
	}
	return path
}

func inHome(name string) string {
	home, _ := os.UserHomeDir()
	return within(home, name)
}

// within joins paths, except that what lies in an unknown folder stays unknown.
func within(dir, name string) string {
	if dir == "" {
		return ""
	}
	return filepath.Join(dir, name)
}
