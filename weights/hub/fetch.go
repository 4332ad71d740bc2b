package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/vitshield/vitshield/weights"
)

// Fetch returns the cache folder that holds a model's JSON files and its safetensors file or shards, after downloading
// whichever are missing. Of a repository with a LoRA adapter it gets the adapter, to which Open adds the base model.
//
// The name is "org/model" or "org/model@revision", with a branch, a tag or a full commit. Without a revision
// the default models come from a fixed commit and the others from main. A branch that is cached isn't looked
// up again unless its commit lacks a file that is needed, so the weights under a calibration don't change unasked.
func (c *Client) Fetch(ctx context.Context, name string) (dir string, err error) {
	repo, err := c.parse(name)
	if err == nil && (!repo.complete() || c.hasMore(ctx, repo)) {
		err = c.fillOrUpdate(ctx, repo)
	}
	if err != nil {
		return "", fmt.Errorf("%s: %w", name, err)
	}
	return repo.snapshotPath(""), nil
}

// briefTimeout is the wait for an answer that a cached model can do without.
const briefTimeout = 3 * time.Second

// hasMore asks once about the optional files that whoever filled the cache didn't ask for. If the hub can't be reached
// the cache serves as it is, as it does in Python.
func (c *Client) hasMore(ctx context.Context, r *repository) bool {
	brief := *c
	brief.StallTimeout, brief.impatient = briefTimeout, true
	for _, file := range r.unknown() {
		_, _, err := brief.describe(ctx, r, r.commit, file)
		if !errors.Is(err, errNoFile) {
			return err == nil
		}
	}
	return false
}

// fillOrUpdate moves on to a branch's present commit if the cached one lacks a file that is needed.
func (c *Client) fillOrUpdate(ctx context.Context, r *repository) error {
	if r.commit != "" {
		mayMove := r.commit != r.revision && !c.Offline
		err := c.fill(ctx, r, mayMove)
		if !mayMove || !errors.Is(err, errNoFile) {
			return err
		}
	}
	if err := c.resolve(ctx, r); err != nil {
		return fmt.Errorf("%s: %w", configName, err)
	}
	return c.fill(ctx, r, false)
}

// resolve finds the commit of a branch or tag.
func (c *Client) resolve(ctx context.Context, r *repository) error {
	_, commit, err := c.describe(ctx, r, r.revision, configName)
	if errors.Is(err, errNoFile) {
		_, commit, err = c.describe(ctx, r, r.revision, weights.AdapterConfigName)
	}
	if err != nil {
		return err
	}
	if !commitPattern.MatchString(commit) {
		return fmt.Errorf("the server gave no valid commit for %q (X-Repo-Commit: %q); a proxy may be dropping it: write %s@COMMIT", r.revision, commit, r.name)
	}
	r.commit = commit
	return nil
}

// fill completes the snapshot. Every file comes from one commit, even if the branch moves meanwhile.
func (c *Client) fill(ctx context.Context, r *repository, needPreprocessing bool) error {
	err := c.ensureSettings(ctx, r)
	switch {
	case err != nil:
	case r.has(weights.AdapterConfigName):
		err = c.ensure(ctx, r, weights.AdapterName)
	case needPreprocessing && !r.hasPreprocessing():
		err = errNoFile
	default:
		err = c.ensureWeights(ctx, r)
	}
	if err != nil {
		return err
	}
	return r.saveRef()
}

// ensureSettings gets the JSON files. It asks even for those that the cache records as absent, in case a record is wrong.
func (c *Client) ensureSettings(ctx context.Context, r *repository) error {
	configErr := c.ensure(ctx, r, configName)
	if configErr != nil && !errors.Is(configErr, errNoFile) || r.fromTimm() {
		return configErr
	}
	for _, file := range optionalNames {
		err := c.ensure(ctx, r, file)
		dispensable := errors.Is(err, errNoFile) || errors.Is(err, errOffline) && r.hasPreprocessing()
		if err != nil && !dispensable {
			return err
		}
	}
	if r.has(weights.AdapterConfigName) {
		return nil // the base model has a config
	}
	return configErr
}

func (c *Client) ensureWeights(ctx context.Context, r *repository) error {
	if err := c.accept(r); err != nil {
		return err
	}
	named, err := r.namedWeights()
	if err != nil {
		return err
	}
	if weights.IsIndex(named) {
		return c.ensureShards(ctx, r, named)
	}
	err = c.ensure(ctx, r, cmp.Or(named, weights.FileName))
	if named != "" || !errors.Is(err, errNoFile) {
		return err
	}
	err = c.ensureShards(ctx, r, weights.IndexName)
	if errors.Is(err, errNoFile) && !r.has(weights.IndexName) {
		return noWeightsError{}
	}
	return err
}

type noWeightsError struct{}

func (noWeightsError) Unwrap() error { return errNoFile }

func (noWeightsError) Error() string {
	return "the repository has no " + weights.FileName + " and no shards of one; other formats, such as pytorch_model.bin, can't be read"
}

// accept lets the client's Accept judge the settings.
func (c *Client) accept(r *repository) error {
	if c.Accept == nil {
		return nil
	}
	err := c.Accept(withoutWeights{os.DirFS(r.snapshotPath(""))})
	if errors.Is(err, weights.ErrMissing) {
		return nil
	}
	return err
}

// withoutWeights hides whatever part of the weights a folder already holds.
type withoutWeights struct{ fsys fs.FS }

func (w withoutWeights) Open(name string) (fs.File, error) {
	if strings.Contains(name, ".safetensors") {
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
	}
	return w.fsys.Open(name)
}

func (c *Client) ensureShards(ctx context.Context, r *repository, index string) error {
	if err := c.ensure(ctx, r, index); err != nil {
		return err
	}
	shards, err := r.shards(index)
	if err != nil {
		return err
	}
	for _, shard := range shards {
		if err := c.ensure(ctx, r, shard); err != nil {
			return err
		}
	}
	return nil
}

// blobOf returns what a file must hold.
func (c *Client) blobOf(ctx context.Context, r *repository, file string) (blob, error) {
	if r.pin == nil {
		b, _, err := c.describe(ctx, r, r.commit, file)
		return b, err
	}
	b, ok := r.pin.files[file]
	if !ok {
		return b, errNoFile
	}
	return b, nil
}

// ensure puts one file in the snapshot.
func (c *Client) ensure(ctx context.Context, r *repository, file string) (err error) {
	if r.has(file) {
		return nil
	}
	defer func() {
		if err != nil {
			err = fmt.Errorf("%s: %w", file, err)
		}
	}()
	want, err := c.blobOf(ctx, r, file)
	if err != nil {
		return err
	}
	// Another commit may have brought the same content.
	cached := func() bool { return hasSize(r.blobPath(want), want.size) }
	if c.Offline && !cached() {
		return errOffline
	}
	lock, err := r.lock(ctx, want)
	if err != nil {
		return err
	}
	defer lock.Close()
	if r.has(file) { // another process was ahead
		return nil
	}
	if !cached() {
		if err := c.download(ctx, r, file, want); err != nil {
			return err
		}
	}
	return r.link(file, want)
}
