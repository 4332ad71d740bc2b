// Command vitshield checks images for adversarial attacks on a Vision Transformer. Run "vitshield --help" for its commands.
package main

import (
	"context"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
)

func main() {
	// The heap is mostly weights, which cost a collection nothing to scan; the default would let garbage grow as large as they are.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(20)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second Ctrl-C kills at once
	os.Exit(run(ctx, os.Args[1:], standardInput(), os.Stdout, os.Stderr))
}
