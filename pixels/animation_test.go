package pixels

import (
	"bytes"
	"image"
	"image/color"
	"image/gif"
	"slices"
	"testing"
)

// A framesSummary is what Pillow shows for an animation: digests of each distinct frame on white and on black.
type framesSummary struct {
	Name   string
	Length int
	Frames []string
}

func (s framesSummary) check(t *testing.T, img image.Image) {
	t.Helper()
	var got []string
	for frame, err := range Frames(t.Context(), img) {
		if err != nil {
			t.Fatalf("%s: %v", s.Name, err)
		}
		got = append(got, digest(OnBackground(frame.Image, color.White))+digest(OnBackground(frame.Image, color.Black)))
	}
	var distinct []string // frames that differ only in hidden colours look alike here
	for _, sum := range got {
		if !slices.Contains(distinct, sum) {
			distinct = append(distinct, sum)
		}
	}
	if length := img.(*Animation).Len(); length != s.Length || !slices.Equal(distinct, s.Frames) {
		t.Errorf("%s: %d frames, want %d\n%v, want\n%v", s.Name, length, s.Length, distinct, s.Frames)
	}
}

func TestFramesEqualPillow(t *testing.T) {
	files := fixtures()
	for _, s := range records[framesSummary](t, "frames.json") {
		img := must(decodeBytes(files[s.Name]))
		s.check(t, img)
		s.check(t, img) // a second loop starts afresh
	}
}

// dots returns an animation of two pixels. Its frames paint one each, in red, and are disposed of as given.
func dots(places []int, disposals ...byte) []byte {
	colours := color.Palette{color.RGBA{255, 0, 0, 255}, color.RGBA{0, 0, 255, 255}}
	g := gif.GIF{Config: image.Config{ColorModel: colours, Width: 2, Height: 1}, BackgroundIndex: 1}
	g.Disposal, g.Delay = disposals, make([]int, len(places))
	for _, x := range places {
		g.Image = append(g.Image, image.NewPaletted(image.Rect(x, 0, x+1, 1), colours))
	}
	var file bytes.Buffer
	must(0, gif.EncodeAll(&file, &g))
	return file.Bytes()
}

// Pillow paints the background colour, and repeats the last disposal where none is given.
func TestGIFDisposalFollowsBrowsers(t *testing.T) {
	img := must(decodeBytes(dots([]int{0, 1, 1, 0}, gif.DisposalBackground, 0, 0, 0)))
	var got [][3]int
	for frame, err := range Frames(t.Context(), img) {
		pix := must(frame, err).Image.(*image.NRGBA).Pix
		got = append(got, [3]int{frame.Index, int(pix[3]), int(pix[7])})
	}
	if want := [][3]int{{0, 255, 0}, {1, 0, 255}, {3, 255, 255}}; !slices.Equal(got, want) {
		t.Errorf("the frames' indices and alphas are %v, want %v", got, want)
	}
}

func TestNothingTakesAnAnimationForItsFirstFrame(t *testing.T) {
	img := must(decodeBytes(fixtures()["moving-1.gif"]))
	for _, m := range []image.Image{img, Crop(img, img.Bounds()), OnBackground(img, color.White), StoredColours(img)} {
		_, err := Preprocess{Width: 4, Height: 4}.Apply(m)
		wantError(t, "Apply", err, "several frames")
	}
}

func TestADamagedFrameEndsTheLoopWithAnError(t *testing.T) {
	data := dots([]int{0, 1}, 0, 0)
	data[len(data)-4] = 0xff
	var errs []error
	for _, err := range Frames(t.Context(), must(decodeBytes(data))) {
		errs = append(errs, err)
	}
	if len(errs) != 2 || errs[0] != nil {
		t.Fatalf("errors %v", errs)
	}
	wantError(t, "the second frame", errs[1], "frame 1")
}

func TestAStillImageIsItsOnlyFrame(t *testing.T) {
	for img, valid := range map[image.Image]bool{noise(3, 3): true, nil: false, &Animation{}: false} {
		count := 0
		for frame, err := range Frames(t.Context(), img) {
			count++
			if frame.Image != img || (err == nil) != valid {
				t.Errorf("%T gives %T and error %v", img, frame.Image, err)
			}
		}
		if count != 1 {
			t.Errorf("%T has %d frames", img, count)
		}
	}
}
