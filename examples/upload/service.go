package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"image"
	"io"
	"log/slog"
	"net/http"
	"net/netip"
	"os"
	"strconv"
	"time"

	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/pixels"
)

type service struct {
	guard *detect.Guard
	log   *slog.Logger

	maxBytes, maxPixels int64
	deadline            time.Duration
	slots               chan struct{} // one for each request in progress, which bounds the memory
	strikes             *strikes
}

var errTooLarge = errors.New("the image is too large")

func (s *service) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	client := clientOf(r)
	// The client gets the status alone. Scores, and even the model's confidence, would tell an attacker which way to go.
	refuse := func(status int, details ...any) {
		s.log.With("client", client, "status", status).Info("refused", details...)
		http.Error(w, http.StatusText(status), status)
	}

	// The strike comes first and is forgiven later, or tries that were sent together would all be in before the first flag.
	if wait := s.strikes.add(client); wait > 0 {
		w.Header().Set("Retry-After", strconv.Itoa(int(wait.Seconds())+1))
		refuse(http.StatusTooManyRequests)
		return
	}
	flagged := false
	defer func() {
		if !flagged {
			s.strikes.forgive(client)
		}
	}()

	select {
	case s.slots <- struct{}{}:
		defer func() { <-s.slots }()
	default:
		w.Header().Set("Retry-After", "1")
		refuse(http.StatusServiceUnavailable)
		return
	}
	ctx, cancel := context.WithTimeout(r.Context(), s.deadline)
	defer cancel()

	img, err := s.decode(r.Body)
	if err != nil {
		refuse(statusOfUpload(err), "error", err)
		return
	}
	switch verdict, err := s.guard.Check(ctx, img); {
	case verdict.Passed():
		s.log.Info("passed", "client", client, "label", verdict.Label, "p_value", verdict.PValue)
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(map[string]any{"label": verdict.Label, "name": verdict.Name}) // fails only if the client has gone
	case err == nil:
		flagged = true
		refuse(http.StatusUnprocessableEntity, "p_value", verdict.PValue, "scores", verdict.Scores)
	case ctx.Err() != nil:
		refuse(http.StatusGatewayTimeout, "error", err)
	default:
		refuse(http.StatusInternalServerError, "error", err)
	}
}

// decode reads the image's size before its pixels: a file of some kilobytes can unpack to a gigabyte within the library's limits.
func (s *service) decode(body io.Reader) (image.Image, error) {
	data, err := io.ReadAll(io.LimitReader(body, s.maxBytes+1))
	if err != nil {
		return nil, err
	}
	if int64(len(data)) > s.maxBytes {
		return nil, fmt.Errorf("%w: over %d bytes", errTooLarge, s.maxBytes)
	}
	size, _, err := image.DecodeConfig(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	if float64(size.Width)*float64(size.Height) > float64(s.maxPixels) {
		return nil, fmt.Errorf("%w: %dx%d", errTooLarge, size.Width, size.Height)
	}
	return pixels.Decode(bytes.NewReader(data))
}

func statusOfUpload(err error) int {
	switch {
	case errors.Is(err, errTooLarge):
		return http.StatusRequestEntityTooLarge
	case errors.Is(err, os.ErrDeadlineExceeded):
		return http.StatusRequestTimeout
	}
	return http.StatusBadRequest
}

// clientOf names the sender by its address, or for IPv6 by its /64, all of which it may own. Where there are accounts, or a
// proxy in front, return the account instead.
func clientOf(r *http.Request) string {
	peer, _ := netip.ParseAddrPort(r.RemoteAddr)
	address := peer.Addr().Unmap()
	network, _ := address.Prefix(min(64, address.BitLen()))
	return network.String()
}
