// Upload is a web service that accepts an uploaded image unless it is blocked or looks attacked. docs/moderation.md makes its
// bundle from a folder of pictures, and docs/production.md explains its limits.
//
//	go run ./examples/upload --bundle bundle/
//	go run ./examples/upload --block "chain saw"
//	curl --data-binary @photo.jpg localhost:8080/label
package main

import (
	"context"
	"flag"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"time"

	"github.com/vitshield/vitshield"
	"github.com/vitshield/vitshield/pixels"
)

func main() {
	address := flag.String("listen", "localhost:8080", "the `address` to serve on")
	var options vitshield.Options
	flag.StringVar(&options.Bundle, "bundle", "", "a `folder` from vitshield pack (default: download the default guard)")
	flag.Func("block", "a `class` that must not get in; repeat it for more (default: the bundle's)", func(class string) error {
		options.Policy.Block = append(options.Policy.Block, class)
		return nil
	})
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	log := slog.New(slog.NewJSONHandler(os.Stderr, nil))
	if err := run(ctx, log, *address, options); err != nil {
		log.Error("stopped", "error", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, log *slog.Logger, address string, options vitshield.Options) error {
	guard, err := vitshield.Load(ctx, options)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	s := &service{
		guard: guard.WithMemory(), log: log,
		decoder:  pixels.Decoder{MaxFileBytes: 20 << 20, MaxPixels: 50_000_000, Budget: pixels.NewBudget(400 << 20)},
		deadline: 10 * time.Second,
		// The guard runs one check a core. As many again may be uploading, or waiting for it.
		slots:   make(chan struct{}, 2*runtime.GOMAXPROCS(0)),
		strikes: newStrikes(3, 10*time.Minute),
	}
	return s.serve(ctx, listener)
}

// serve answers until ctx ends, and then finishes the requests in progress.
func (s *service) serve(ctx context.Context, listener net.Listener) error {
	mux := http.NewServeMux()
	mux.Handle("POST /label", s)
	server := &http.Server{Handler: mux, ReadTimeout: s.deadline, WriteTimeout: 2 * s.deadline}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	s.log.Info("serving", "address", listener.Addr().String())

	for minutes := time.Tick(time.Minute); ; {
		select {
		case <-minutes:
			s.reportDrift()
		case err := <-failed:
			return err
		case <-ctx.Done():
			return server.Shutdown(context.WithoutCancel(ctx))
		}
	}
}

func (s *service) reportDrift() {
	if drift := s.guard.Drift(); drift.Drifted() {
		s.log.Warn("the share of flagged images has left the calibrated rate", "drift", drift)
	}
}
