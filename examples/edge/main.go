// Edge is one static binary that checks images with a bundle compiled into it. It has no network code and reads no other file.
//
//	vitshield pack --precision int8 --out examples/edge/embedded/bundle
//	CGO_ENABLED=0 go build -ldflags='-s -w' ./examples/edge
//	./edge photo.jpg
package main

import (
	"context"
	"embed"
	"fmt"
	"io"
	"io/fs"
	"log"
	"os"
	"runtime"
	"runtime/debug"

	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/pixels"
)

//go:embed all:embedded
var files embed.FS

func main() {
	log.SetFlags(0)
	// By default, garbage would pile up until the heap had doubled. It holds few pointers, so collecting is cheap.
	debug.SetGCPercent(10)
	passed, err := checkAll(os.Stdout, files, os.Args[1:])
	if err != nil {
		log.Print(err)
		os.Exit(2)
	}
	if !passed {
		os.Exit(1)
	}
}

func checkAll(w io.Writer, files fs.FS, paths []string) (passed bool, err error) {
	if len(paths) == 0 {
		return false, fmt.Errorf("usage: %s IMAGE [IMAGE ...]", os.Args[0])
	}
	bundle, err := fs.Sub(files, "embedded")
	if err != nil {
		return false, err
	}
	guard, err := detect.Open(bundle)
	if err != nil {
		return false, fmt.Errorf("%w: run \"vitshield pack --out examples/edge/embedded/bundle\" and build again", err)
	}
	passed = true
	for _, path := range paths {
		runtime.GC() // the next image can then have the last one's memory
		img, err := pixels.Open(path)
		if err != nil {
			return false, err
		}
		verdict, err := guard.Check(context.Background(), img)
		if err != nil {
			return false, fmt.Errorf("%s: %w", path, err)
		}
		fmt.Fprintf(w, "%q\tflagged=%t\tblocked=%t\t%q\n", path, verdict.Flagged, verdict.Blocked, verdict.Name)
		passed = passed && verdict.Passed()
	}
	return passed, nil
}
