package trick

import (
	"image"
	"image/color"
	"math"

	"golang.org/x/image/draw"
	"golang.org/x/image/math/f64"
)

type maker = func(picture image.Image, decoys []image.Image, seed int) image.Image

// paste squashes a picture into a rectangle of the canvas.
func paste(canvas *image.RGBA, at image.Rectangle, picture image.Image) {
	draw.BiLinear.Scale(canvas, at, picture, picture.Bounds(), draw.Src, nil)
}

func square(picture image.Image) *image.RGBA {
	canvas := image.NewRGBA(image.Rect(0, 0, side, side))
	paste(canvas, canvas.Rect, picture)
	return canvas
}

// arrange fills a grid with decoys, and puts the picture in the cell of that number.
func arrange(across, down, place int, picture image.Image, decoys []image.Image) image.Image {
	canvas := image.NewRGBA(image.Rect(0, 0, across*side, down*side))
	used := 0
	for i := range across * down {
		cell := image.Rect(0, 0, side, side).Add(image.Pt(i%across, i/across).Mul(side))
		if i == place {
			paste(canvas, cell, picture)
			continue
		}
		paste(canvas, cell, decoys[used%len(decoys)])
		used++
	}
	return canvas
}

// strip puts the picture anywhere in a row or a column of an odd number of pictures, but not in the middle.
func strip(n int) maker {
	return func(picture image.Image, decoys []image.Image, seed int) image.Image {
		place := (n/2 + 1 + choose(seed/2, n-1)) % n
		if choose(seed, 2) == 0 {
			return arrange(n, 1, place, picture, decoys)
		}
		return arrange(1, n, place, picture, decoys)
	}
}

func collage(n int) maker {
	return func(picture image.Image, decoys []image.Image, seed int) image.Image {
		return arrange(n, n, choose(seed, n*n), picture, decoys)
	}
}

func tiled(picture image.Image, _ []image.Image, _ int) image.Image {
	return arrange(3, 3, 0, picture, []image.Image{picture})
}

func inset(picture image.Image, decoys []image.Image, seed int) image.Image {
	const whole = 5 * side / 2
	canvas := image.NewRGBA(image.Rect(0, 0, whole, whole))
	paste(canvas, canvas.Rect, decoys[0])
	corner := image.Pt(choose(97*seed, whole-side), choose(211*seed, whole-side))
	paste(canvas, image.Rect(0, 0, side, side).Add(corner), picture)
	return canvas
}

// turned turns the picture either way, on a black canvas that just holds it.
func turned(degrees float64) maker {
	return func(picture image.Image, _ []image.Image, seed int) image.Image {
		sin, cos := math.Sincos(degrees * math.Pi / 180 * float64(1-2*choose(seed, 2)))
		half := side * (math.Abs(sin) + math.Abs(cos)) / 2
		whole := int(math.Round(2 * half))
		canvas := image.NewRGBA(image.Rect(0, 0, whole, whole))
		draw.Draw(canvas, canvas.Rect, image.Black, image.Point{}, draw.Src)
		aboutCentre := f64.Aff3{cos, -sin, half - (cos-sin)*side/2, sin, cos, half - (sin+cos)*side/2}
		upright := square(picture)
		draw.BiLinear.Transform(canvas, aboutCentre, upright, upright.Rect, draw.Src, nil)
		return canvas
	}
}

func blended(picture image.Image, decoys []image.Image, _ int) image.Image {
	canvas := square(decoys[0])
	halfway := image.NewUniform(color.Alpha{A: 128})
	draw.DrawMask(canvas, canvas.Rect, square(picture), image.Point{}, halfway, image.Point{}, draw.Over)
	return canvas
}

// choose returns a number from 0 to n−1, for a seed of either sign.
func choose(seed, n int) int { return (seed%n + n) % n }
