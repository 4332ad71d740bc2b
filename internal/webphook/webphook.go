// Package webphook puts package pixels' reading of WebP behind [image.Decode], ahead of golang.org/x/image/webp, whose
// lossy images have the wrong colours.
//
// image.Decode takes the first decoder to be registered. Go initialises packages in the order of their paths, each as soon
// as its imports are done. So this one comes first as long as it imports nothing that the other lacks, which is why it
// is a package apart.
package webphook

import (
	"image"
	"io"
)

// The functions that package pixels supplies.
var (
	Decode       func(io.Reader) (image.Image, error)
	DecodeConfig func(io.Reader) (image.Config, error)
)

func init() {
	image.RegisterFormat("webp", "RIFF????WEBPVP8",
		func(r io.Reader) (image.Image, error) { return Decode(r) },
		func(r io.Reader) (image.Config, error) { return DecodeConfig(r) })
}
