package segment

import (
	"image"
	"math"
	"slices"
)

const (
	fillTolerance = 24 // how far a pixel of a corner's fill may be from the corner's own colour, summed over the colours
	minCornerRows = 12
	sameAngle     = 3 // degrees
	quarterTurns  = 4
)

// unturned returns a picture that was turned, set straight in each of the four ways. Turning leaves a plain triangle in each corner
// of the image, and two corners that agree give the angle.
func unturned(img *image.RGBA) []Part {
	last := img.Rect.Max.Sub(image.Pt(1, 1))
	var angles []float64
	for _, corner := range []image.Point{{}, {X: last.X}, {Y: last.Y}, last} {
		angle, ok := cornerAngle(img, corner)
		if !ok {
			continue
		}
		if slices.ContainsFunc(angles, func(other float64) bool { return math.Abs(other-angle) <= sameAngle }) {
			return straightened(img, angle, img.Pix[img.PixOffset(corner.X, corner.Y):])
		}
		angles = append(angles, angle)
	}
	return nil
}

// cornerAngle returns the turn, from 0 to 90 degrees clockwise, that would set the long side of a corner's triangle straight.
func cornerAngle(img *image.RGBA, corner image.Point) (degrees float64, ok bool) {
	inward := image.Pt(1, 1)
	if corner.X > 0 {
		inward.X = -1
	}
	if corner.Y > 0 {
		inward.Y = -1
	}
	widths := fillWidths(img, corner, inward)
	if len(widths) < minCornerRows {
		return 0, false
	}
	slope, straight := slopeOf(widths)
	if !straight || slope*float64(len(widths)) < minCornerRows {
		return 0, false
	}
	degrees = math.Atan2(1, slope) * 180 / math.Pi
	if inward.X != inward.Y {
		degrees = 90 - degrees
	}
	return degrees, true
}

// fillWidths returns how far a corner's colour reaches along each row, up to the row in which it reaches least far.
func fillWidths(img *image.RGBA, corner, inward image.Point) []float64 {
	fill := img.Pix[img.PixOffset(corner.X, corner.Y):]
	var widths []float64
	for row := range img.Rect.Dy() {
		width := 0
		for ; width < img.Rect.Dx(); width++ {
			at := img.PixOffset(corner.X+width*inward.X, corner.Y+row*inward.Y)
			if distance(fill, img.Pix[at:]) > fillTolerance {
				break
			}
		}
		widths = append(widths, float64(width))
		if width <= 2 {
			break
		}
	}
	return widths[:slices.Index(widths, slices.Min(widths))]
}

// slopeOf returns by how much the widths shrink from row to row, and whether most lie on one line. Medians keep it right where the
// picture has the fill's colour.
func slopeOf(widths []float64) (slope float64, straight bool) {
	half := len(widths) / 2
	var slopes, starts []float64
	for row := range half {
		slopes = append(slopes, (widths[row]-widths[row+half])/float64(half))
	}
	slope = median(slopes)
	for row, width := range widths {
		starts = append(starts, width+slope*float64(row))
	}
	start := median(starts)
	onLine := slices.DeleteFunc(starts, func(s float64) bool { return math.Abs(s-start) > 2+slope })
	return slope, 3*len(onLine) >= 2*len(widths)
}

func median(values []float64) float64 {
	slices.Sort(values)
	return values[len(values)/2]
}

// straightened returns the smallest rectangle around all that isn't fill, after the turn and after each further quarter turn.
func straightened(img *image.RGBA, degrees float64, fill []byte) []Part {
	sin, cos := math.Sincos(degrees * math.Pi / 180)
	var box image.Rectangle
	for y := range img.Rect.Dy() {
		for x := range img.Rect.Dx() {
			if distance(fill, img.Pix[img.PixOffset(x, y):]) > fillTolerance {
				turned := image.Pt(int(cos*float64(x)-sin*float64(y)), int(sin*float64(x)+cos*float64(y)))
				box = box.Union(image.Rect(0, 0, 1, 1).Add(turned))
			}
		}
	}
	if min(box.Dx(), box.Dy()) < minCellSide {
		return nil
	}
	var parts []Part
	for quarter := range quarterTurns {
		parts = append(parts, Part{Rect: box, Degrees: degrees + 90*float64(quarter)})
		box = image.Rect(-box.Max.Y, box.Min.X, -box.Min.Y, box.Max.X)
	}
	return parts
}
