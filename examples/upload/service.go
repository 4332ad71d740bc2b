package main

import (
	"context"
	"encoding/json"
	"errors"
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

	decoder  pixels.Decoder // refuses a large image from its header, and makes others wait for memory
	deadline time.Duration
	slots    chan struct{} // one for each request in progress
	strikes  *strikes
}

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
	turnedAway := false
	defer func() {
		if !turnedAway {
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

	img, release, err := s.decoder.Hold(ctx, r.Body)
	defer release()
	if err != nil {
		refuse(statusOf(err, http.StatusBadRequest), "error", err)
		return
	}
	verdict, err := s.guard.Check(ctx, img)
	if err != nil {
		refuse(statusOf(err, http.StatusInternalServerError), "error", err)
		return
	}
	// A blocked image and a flagged one get the same answer, or a client could tell which of the two it has yet to get past.
	if !verdict.Passed() {
		turnedAway = true
		refuse(http.StatusUnprocessableEntity, "reason", verdict.Reason, "p_value", verdict.PValue, "scores", verdict.Scores)
		return
	}
	s.log.Info("passed", "client", client, "label", verdict.Label, "p_value", verdict.PValue)
	w.Header().Set("Content-Type", "application/json")
	answer := map[string]any{"label": verdict.Label, "name": verdict.Name}
	_ = json.NewEncoder(w).Encode(answer) // fails only if the client has gone
}

func statusOf(err error, otherwise int) int {
	switch {
	case errors.Is(err, pixels.ErrTooLarge):
		return http.StatusRequestEntityTooLarge
	case errors.Is(err, os.ErrDeadlineExceeded):
		return http.StatusRequestTimeout
	case errors.Is(err, context.DeadlineExceeded):
		return http.StatusGatewayTimeout
	}
	return otherwise
}

// clientOf names the sender by its address, or for IPv6 by its /64, all of which it may own. Where there are accounts, or a
// proxy in front, return the account instead.
func clientOf(r *http.Request) string {
	peer, _ := netip.ParseAddrPort(r.RemoteAddr)
	address := peer.Addr().Unmap()
	network, _ := address.Prefix(min(64, address.BitLen()))
	return network.String()
}
