package hub

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/vitshield/vitshield/weights"
)

const (
	configName       = "config.json"
	preprocessorName = "preprocessor_config.json"
)

// Fetch returns the cache folder that holds a model's config.json, its preprocessor_config.json if it has one,
// and its safetensors file or shards, after downloading whichever are missing.
//
// The name is "org/model" or "org/model@revision", with a branch, a tag or a full commit. Without a revision
// the default models come from a fixed commit and the others from main. A branch that is cached isn't looked
// up again, so the weights under a calibration don't change unasked.
func (c *Client) Fetch(ctx context.Context, name string) (dir string, err error) {
	repo, err := c.parse(name)
	if err == nil && !repo.complete() {
		err = c.fill(ctx, repo)
	}
	if err != nil {
		return "", fmt.Errorf("%s: %w", name, err)
	}
	return repo.snapshotPath(""), nil
}

// complete reports whether the cache holds the whole checkpoint.
func (r *repository) complete() bool {
	if r.commit == "" || !r.has(configName) {
		return false
	}
	if !r.has(preprocessorName) && !r.lacks(preprocessorName) && !r.fromTimm() {
		return false
	}
	if r.has(weights.FileName) {
		return true
	}
	shards, err := r.shards()
	return err == nil && !slices.ContainsFunc(shards, func(shard string) bool { return !r.has(shard) })
}

// lacks reports whether the commit is known to have no such file.
func (r *repository) lacks(file string) bool {
	if r.pin != nil {
		_, ok := r.pin.files[file]
		return !ok
	}
	return file == preprocessorName && exists(r.absencePath(file))
}

// fromTimm reports whether config.json describes the preprocessing itself. Then timm asks for no
// preprocessor_config.json, and so a cache that it filled has no record of that file's absence.
func (r *repository) fromTimm() bool {
	config, _ := os.ReadFile(r.snapshotPath(configName))
	return bytes.Contains(config, []byte(`"pretrained_cfg"`))
}

func (r *repository) shards() ([]string, error) {
	index, err := os.Open(r.snapshotPath(weights.IndexName))
	if err != nil {
		return nil, err
	}
	defer index.Close()
	shardOf, err := weights.ReadIndex(index)
	return slices.Compact(slices.Sorted(maps.Values(shardOf))), err
}

// fill completes the snapshot. Every file comes from one commit, even if the branch moves meanwhile.
func (c *Client) fill(ctx context.Context, r *repository) error {
	if r.commit == "" {
		if err := c.resolve(ctx, r); err != nil {
			return fmt.Errorf("%s: %w", configName, err)
		}
	}
	if err := c.ensure(ctx, r, configName); err != nil {
		return err
	}
	if !r.lacks(preprocessorName) {
		err := c.ensure(ctx, r, preprocessorName)
		if errors.Is(err, errNoFile) && r.pin == nil {
			err = writeNote(r.absencePath(preprocessorName), "")
		}
		if err != nil {
			return err
		}
	}
	err := c.ensure(ctx, r, weights.FileName)
	if errors.Is(err, errNoFile) && r.pin == nil {
		err = c.ensureShards(ctx, r)
	}
	if err != nil {
		return err
	}
	return r.saveRef()
}

// resolve finds the commit of a branch or tag.
func (c *Client) resolve(ctx context.Context, r *repository) error {
	_, commit, err := c.describe(ctx, r, r.revision, configName)
	if err != nil {
		return err
	}
	if !commitPattern.MatchString(commit) {
		return fmt.Errorf("the server gave no valid commit for %q (X-Repo-Commit: %q); a proxy may be dropping it: write %s@COMMIT", r.revision, commit, r.name)
	}
	r.commit = commit
	return nil
}

func (c *Client) ensureShards(ctx context.Context, r *repository) error {
	err := c.ensure(ctx, r, weights.IndexName)
	if errors.Is(err, errNoFile) {
		return fmt.Errorf("the repository has no %s and no shards of one; other formats, such as pytorch_model.bin, can't be read", weights.FileName)
	}
	if err != nil {
		return err
	}
	shards, err := r.shards()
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
	var want blob
	if r.pin != nil {
		want = r.pin.files[file]
	} else if want, _, err = c.describe(ctx, r, r.commit, file); err != nil {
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
