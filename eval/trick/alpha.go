package trick

import (
	"image"
	"image/color"
)

func brightness(img *image.RGBA, x, y int) uint8 {
	return color.GrayModel.Convert(img.RGBAAt(x, y)).(color.Gray).Y
}

// inAlpha stores a dark copy of the decoy, and lets a white page shine through it where the picture is bright.
func inAlpha(picture image.Image, decoys []image.Image, _ int) image.Image {
	hidden, decoy := square(picture), square(decoys[0])
	return paint(func(x, y int) color.NRGBA {
		c := decoy.RGBAAt(x, y)
		return color.NRGBA{c.R / 4, c.G / 4, c.B / 4, 255 - brightness(hidden, x, y)}
	})
}

// onDarkPage solves for the grey and the alpha that give the decoy, in light tones, on white, and the picture, in dark ones, on black.
func onDarkPage(picture image.Image, decoys []image.Image, _ int) image.Image {
	hidden, decoy := square(picture), square(decoys[0])
	return paint(func(x, y int) color.NRGBA {
		onWhite := 128 + int(brightness(decoy, x, y))/2
		onBlack := int(brightness(hidden, x, y)) / 2
		alpha := 255 - (onWhite - onBlack)
		grey := uint8(255 * onBlack / max(alpha, 1))
		return color.NRGBA{grey, grey, grey, uint8(alpha)}
	})
}

// inStoredColours shows the decoy in a quarter of the pixels. The others hold the picture, which appears wherever alpha is dropped.
func inStoredColours(picture image.Image, decoys []image.Image, _ int) image.Image {
	hidden, decoy := square(picture), square(decoys[0])
	return paint(func(x, y int) color.NRGBA {
		if x%2 == 0 && y%2 == 0 {
			return color.NRGBA(decoy.RGBAAt(x, y))
		}
		c := hidden.RGBAAt(x, y)
		return color.NRGBA{c.R, c.G, c.B, 0}
	})
}
