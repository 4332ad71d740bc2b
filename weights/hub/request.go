package hub

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

const maxRedirects = 10

var (
	errOffline = errors.New("not in the cache, and offline mode (HF_HUB_OFFLINE) is on")
	errNoFile  = errors.New("not found (404): check the model's name and revision")
)

// An absence is the hub's own word that a commit has no such file.
type absence struct{ commit string }

func (absence) Error() string { return errNoFile.Error() }
func (absence) Unwrap() error { return errNoFile }

// describe asks for a file's hash and size, and for the commit that the revision stands for.
func (c *Client) describe(ctx context.Context, r *repository, revision, file string) (b blob, commit string, err error) {
	err = c.retry(ctx, func() error {
		resp, err := c.send(ctx, http.MethodHead, c.fileURL(r, revision, file), 0)
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		etag := cmp.Or(headerOnTheWay(resp, "X-Linked-Etag"), resp.Header.Get("ETag"))
		b.hash = strings.Trim(strings.TrimPrefix(etag, "W/"), `"`)
		if !hashPattern.MatchString(b.hash) {
			return fmt.Errorf("the server gave no hash to check the file against (ETag: %q): is HF_ENDPOINT a hub, and does any proxy keep its headers?", etag)
		}
		b.size, err = strconv.ParseInt(cmp.Or(headerOnTheWay(resp, "X-Linked-Size"), resp.Header.Get("Content-Length")), 10, 64)
		if err != nil || b.size < 0 {
			return errors.New("the server gave no size for the file")
		}
		commit = headerOnTheWay(resp, "X-Repo-Commit")
		return nil
	})
	// A proxy's 404 proves nothing, and Python would believe a record of it for good.
	if absent, ok := errors.AsType[absence](err); ok && commitPattern.MatchString(absent.commit) {
		at := repository{dir: r.dir, commit: absent.commit}
		_ = writeNote(at.absencePath(file), "") // without it the next run merely asks again
	}
	return b, commit, err
}

// headerOnTheWay finds a header in a response or in the redirects that led to it.
func headerOnTheWay(resp *http.Response, name string) string {
	for resp.Header.Get(name) == "" && resp.Request != nil && resp.Request.Response != nil {
		resp = resp.Request.Response
	}
	return resp.Header.Get(name)
}

func (c *Client) fileURL(r *repository, revision, file string) string {
	endpoint := strings.TrimRight(cmp.Or(c.Endpoint, "https://huggingface.co"), "/")
	return endpoint + "/" + r.name + "/resolve/" + url.PathEscape(revision) + "/" + url.PathEscape(file)
}

// send makes one request for a file's bytes from offset on. A status of 400 or more is an error.
func (c *Client) send(ctx context.Context, method, address string, offset int64) (*http.Response, error) {
	if c.Offline {
		return nil, errOffline
	}
	watch := newWatchdog(ctx, cmp.Or(c.StallTimeout, 30*time.Second))
	req, err := http.NewRequestWithContext(watch.ctx, method, address, nil)
	if err != nil || req.URL.Host == "" || (req.URL.Scheme != "https" && req.URL.Scheme != "http") {
		_ = watch.Close()
		return nil, errors.New("the endpoint (HF_ENDPOINT) must be an address such as https://huggingface.co")
	}
	req.Header.Set("User-Agent", "vitshield")
	req.Header.Set("Accept-Encoding", "identity") // sizes and ranges must count the file's own bytes
	if c.Token != "" {
		req.Header.Set("Authorization", "Bearer "+c.Token)
	}
	if offset > 0 {
		req.Header.Set("Range", fmt.Sprintf("bytes=%d-", offset))
	}
	client := *cmp.Or(c.HTTP, http.DefaultClient)
	client.CheckRedirect = checkRedirect
	resp, err := client.Do(req)
	if err != nil {
		// Unwrapping drops the address, which after a redirect carries a signature.
		err = fmt.Errorf("asking %s: %w", req.URL.Host, watch.explain(errors.Unwrap(err)))
		_ = watch.Close()
		if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
			return nil, err
		}
		return nil, &transient{error: err}
	}
	watch.body, resp.Body = resp.Body, watch
	if resp.StatusCode >= http.StatusBadRequest {
		_ = resp.Body.Close()
		return nil, statusError(resp)
	}
	return resp, nil
}

func checkRedirect(req *http.Request, via []*http.Request) error {
	if len(via) > maxRedirects {
		return errors.New("too many redirects")
	}
	if h := req.Response.Header; req.Method == http.MethodHead && h.Get("X-Linked-Etag") != "" && h.Get("X-Linked-Size") != "" {
		return http.ErrUseLastResponse // the storage behind the hub has nothing to add
	}
	// net/http would pass the token to subdomains and to other ports.
	if first := via[0].URL; req.URL.Host != first.Host || req.URL.Scheme != first.Scheme {
		req.Header.Del("Authorization")
	}
	return nil
}

func statusError(resp *http.Response) error {
	status, code := resp.StatusCode, resp.Header.Get("X-Error-Code")
	switch {
	case code == "RevisionNotFound":
		return errors.New("the repository has no such revision")
	case code == "GatedRepo":
		return errors.New("the model is gated: accept its terms on the hub, and set HF_TOKEN")
	case code == "RepoNotFound", status == http.StatusUnauthorized, status == http.StatusForbidden:
		return fmt.Errorf("no access (%d): the name is wrong, or the model is private and HF_TOKEN is missing or invalid", status)
	case code == "EntryNotFound":
		return absence{resp.Header.Get("X-Repo-Commit")}
	case status == http.StatusNotFound:
		return errNoFile
	}
	err := fmt.Errorf("the server answered %d %s", status, http.StatusText(status))
	if status == http.StatusTooManyRequests || status == http.StatusRequestTimeout || status >= http.StatusInternalServerError {
		return &transient{error: err, pause: askedPause(resp)}
	}
	return err
}
