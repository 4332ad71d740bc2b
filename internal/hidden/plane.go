package hidden

import (
	"image"

	"github.com/vitshield/vitshield/pixels"
)

// A plane holds one number for each pixel.
type plane struct {
	values        []float64
	width, height int
}

func newPlane(width, height int, value func(x, y int) float64) plane {
	p := plane{make([]float64, 0, width*height), width, height}
	for y := range height {
		for x := range width {
			p.values = append(p.values, value(x, y))
		}
	}
	return p
}

func colourAt(img *pixels.Image, x, y int) []float32 { return img.Pix[3*(y*img.Width+x):][:3] }

func brightness(img *pixels.Image) plane {
	return newPlane(img.Width, img.Height, func(x, y int) float64 {
		rgb := colourAt(img, x, y)
		return float64(rgb[0]+rgb[1]+rgb[2]) / 3
	})
}

func (p plane) bounds() image.Rectangle { return image.Rect(0, 0, p.width, p.height) }

// at repeats the plane's edge beyond it.
func (p plane) at(x, y int) float64 {
	return p.values[min(max(y, 0), p.height-1)*p.width+min(max(x, 0), p.width-1)]
}

func (p plane) minus(q plane) plane {
	return newPlane(p.width, p.height, func(x, y int) float64 { return p.at(x, y) - q.at(x, y) })
}

// detail takes from each pixel the mean of four around it, which leaves nothing of a fade or a soft shadow.
func (p plane) detail() plane {
	return newPlane(p.width, p.height, func(x, y int) float64 {
		return p.at(x, y) - (p.at(x-2, y)+p.at(x+2, y)+p.at(x, y-2)+p.at(x, y+2))/4
	})
}

// blocks cuts the plane into blocks.
func (p plane) blocks() []image.Rectangle {
	across, down := min(blocks, p.width/minBlock), min(blocks, p.height/minBlock)
	var all []image.Rectangle
	for y := range down {
		for x := range across {
			all = append(all, image.Rect(x*p.width/across, y*p.height/down, (x+1)*p.width/across, (y+1)*p.height/down))
		}
	}
	return all
}

func meanOver(block image.Rectangle, value func(x, y int) float64) float64 {
	var m mean
	for y := block.Min.Y; y < block.Max.Y; y++ {
		for x := block.Min.X; x < block.Max.X; x++ {
			m.add(value(x, y))
		}
	}
	return m.value()
}

// dot returns the mean product of two planes over a block.
func (p plane) dot(block image.Rectangle, q plane) float64 {
	return meanOver(block, func(x, y int) float64 { return p.at(x, y) * q.at(x, y) })
}

// share returns the share of a block's pixels that pass a test.
func (p plane) share(block image.Rectangle, passes func(float64) bool) float64 {
	return meanOver(block, func(x, y int) float64 {
		if passes(p.at(x, y)) {
			return 1
		}
		return 0
	})
}
