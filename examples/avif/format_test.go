package main

import (
	"errors"
	"image"
	"strings"
	"testing"

	"github.com/vitshield/vitshield/pixels"
)

// Pillow wrote the files: 48 by 32 pixels, red on the left and blue on the right.
func TestAVIFIsRead(t *testing.T) {
	img, err := decoder.Open(t.Context(), "testdata/still.avif")
	if err != nil {
		t.Fatal(err)
	}
	red, _, _, _ := img.At(4, 16).RGBA()
	_, _, blue, _ := img.At(44, 16).RGBA()
	if img.Bounds() != image.Rect(0, 0, 48, 32) || red < 0xf000 || blue < 0xf000 {
		t.Errorf("an image of %v with red %x and blue %x", img.Bounds(), red, blue)
	}
}

func TestLimitsHold(t *testing.T) {
	strict := decoder
	strict.MaxPixels = 1000
	if _, err := strict.Open(t.Context(), "testdata/still.avif"); !errors.Is(err, pixels.ErrTooLarge) {
		t.Errorf("error %v", err)
	}
}

func TestWhatTheDecoderWouldMisreadIsRefused(t *testing.T) {
	for name, want := range map[string]string{"moving": "a sequence", "turned": "stored turned"} {
		_, err := decoder.Open(t.Context(), "testdata/"+name+".avif")
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: error %v", name, err)
		}
	}
}
