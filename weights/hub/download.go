package hub

import (
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
)

var errWrongHash = errors.New("the download has the wrong hash, and was discarded")

// download fetches a blob, under its lock. The bytes gather in a file that no reader of the cache trusts,
// where a later run picks them up.
func (c *Client) download(ctx context.Context, r *repository, file string, want blob) error {
	partial := r.blobPath(want) + ".incomplete"
	if err := os.MkdirAll(filepath.Dir(partial), 0o777); err != nil {
		return err
	}
	t := transfer{client: c, address: c.fileURL(r, r.commit, file), file: file, want: want}
	resumed := exists(partial)
	err := t.run(ctx, partial)
	if resumed && errors.Is(err, errWrongHash) { // the earlier run's bytes may be the bad ones
		err = t.run(ctx, partial)
	}
	if err != nil {
		return err
	}
	return os.Rename(partial, r.blobPath(want))
}

// transfer is the state of one download.
type transfer struct {
	client        *Client
	address, file string
	want          blob
	out           *os.File
	done          int64
}

// run completes the file at path and checks it. A file that fails the check is removed.
func (t *transfer) run(ctx context.Context, path string) (err error) {
	if t.out, err = os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o666); err != nil {
		return err
	}
	defer func() {
		err = errors.Join(err, t.out.Close())
		if errors.Is(err, errWrongHash) || (err != nil && t.done == 0) {
			_ = os.Remove(path)
		}
	}()
	if t.done, err = t.out.Seek(0, io.SeekEnd); err != nil {
		return err
	}
	furthest := t.done
	err = t.client.retry(ctx, func() error {
		err := t.attempt(ctx)
		if failure, ok := errors.AsType[*transient](err); ok && t.done > furthest {
			failure.advanced, furthest = true, t.done
		}
		return err
	})
	if err != nil {
		return err
	}
	if err := t.verify(); err != nil {
		return err
	}
	return t.out.Sync()
}

// attempt asks for the rest of the file. It goes through the hub each time, as the addresses that the hub redirects to expire.
func (t *transfer) attempt(ctx context.Context) error {
	if t.done >= t.want.size {
		return nil
	}
	resp, err := t.client.send(ctx, http.MethodGet, t.address, t.done)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	from := t.done
	if resp.StatusCode == http.StatusOK { // a server may ignore the range
		from = 0
	} else if got := resp.Header.Get("Content-Range"); !strings.HasPrefix(got, fmt.Sprintf("bytes %d-", from)) {
		return fmt.Errorf("asked for the bytes from %d on, the server answered %d with range %q", from, resp.StatusCode, got)
	}
	if from == 0 && resp.ContentLength >= 0 && resp.ContentLength != t.want.size {
		return fmt.Errorf("the server offers %d bytes (%s) in place of the expected %d", resp.ContentLength, resp.Header.Get("Content-Type"), t.want.size)
	}
	t.done = from
	t.report()
	if _, err := io.CopyBuffer(t, io.LimitReader(resp.Body, t.want.size-from), make([]byte, 256<<10)); err != nil {
		return err
	}
	if t.done < t.want.size {
		return &transient{error: fmt.Errorf("the download broke off after %d of %d bytes", t.done, t.want.size)}
	}
	return nil
}

func (t *transfer) Write(p []byte) (int, error) {
	n, err := t.out.WriteAt(p, t.done)
	t.done += int64(n)
	t.report()
	return n, err
}

func (t *transfer) report() {
	if t.client.Progress != nil {
		t.client.Progress(t.file, t.done, t.want.size)
	}
}

// verify hashes what is on the disk, whichever run put it there.
func (t *transfer) verify() error {
	digest := sha256.New()
	if len(t.want.hash) == hex.EncodedLen(sha1.Size) {
		digest = sha1.New()
		fmt.Fprintf(digest, "blob %d\x00", t.want.size)
	}
	// One byte more shows up a leftover file that is too long.
	if _, err := io.Copy(digest, io.NewSectionReader(t.out, 0, t.want.size+1)); err != nil {
		return err
	}
	if got := hex.EncodeToString(digest.Sum(nil)); got != t.want.hash {
		return fmt.Errorf("%w: got %s, want %s", errWrongHash, got, t.want.hash)
	}
	return nil
}
