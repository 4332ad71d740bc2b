// Avif checks image files with a guard that reads AVIF too, through a decoder that is plugged into package pixels. It is
// a module of its own, so that the library doesn't depend on that decoder. HEIC plugs in the same way.
//
//	go run -C examples/avif . /path/to/photo.avif
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/vitshield/vitshield"
)

func main() {
	ctx := context.Background()
	guard, err := vitshield.Load(ctx, vitshield.Options{})
	if err != nil {
		log.Fatal(err)
	}
	for _, path := range os.Args[1:] {
		img, err := decoder.Open(ctx, path)
		if err != nil {
			log.Fatal(err)
		}
		verdict, err := guard.Check(ctx, img)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%s: %s, passed: %t\n", path, verdict.Name, verdict.Passed())
	}
}
