// Package picture draws the command's pictures: grids of captioned images.
package picture

import (
	"image"
	"image/color"

	"golang.org/x/image/draw"
	"golang.org/x/image/font"
	"golang.org/x/image/font/gofont/goregular"
	"golang.org/x/image/font/opentype"
	"golang.org/x/image/math/fixed"
)

// A panel is an image with a title above it and up to two lines below.
type panel struct {
	image          image.Image
	title, caption string
	verdict        string
	verdictColour  color.Color
}

const (
	side       = 224
	gap        = 14
	lineHeight = 20
)

var (
	ink   = color.RGBA{0x22, 0x22, 0x22, 0xff}
	green = color.RGBA{0x11, 0x77, 0x33, 0xff}
	red   = color.RGBA{0xc0, 0x1c, 0x28, 0xff}
)

// sheet lays panels out in rows. A panel without an image leaves its place empty.
func sheet(rows ...[]panel) image.Image {
	const cellWidth, cellHeight = side + gap, side + 3*lineHeight + gap
	columns := 0
	for _, row := range rows {
		columns = max(columns, len(row))
	}
	page := image.NewRGBA(image.Rect(0, 0, gap+columns*cellWidth, gap/2+len(rows)*cellHeight))
	draw.Draw(page, page.Rect, image.White, image.Point{}, draw.Src)
	face := newFace()
	for y, row := range rows {
		for x, p := range row {
			if p.image == nil {
				continue
			}
			frame := image.Rect(0, 0, side, side).Add(image.Pt(gap+x*cellWidth, gap/2+y*cellHeight+lineHeight))
			draw.CatmullRom.Scale(page, frame, p.image, p.image.Bounds(), draw.Src, nil)
			write(page, face, p.title, ink, frame.Min.X, frame.Min.Y-6)
			write(page, face, p.caption, ink, frame.Min.X, frame.Max.Y+lineHeight-3)
			write(page, face, p.verdict, p.verdictColour, frame.Min.X, frame.Max.Y+2*lineHeight-3)
		}
	}
	return page
}

func newFace() font.Face {
	parsed, err := opentype.Parse(goregular.TTF)
	if err != nil {
		panic(err) // the font is compiled in
	}
	face, err := opentype.NewFace(parsed, &opentype.FaceOptions{Size: 14, DPI: 72, Hinting: font.HintingFull})
	if err != nil {
		panic(err)
	}
	return face
}

// write draws one line of text from a baseline, clipped to a panel's width.
func write(page *image.RGBA, face font.Face, text string, c color.Color, x, y int) {
	if text == "" {
		return
	}
	line := page.SubImage(image.Rect(x, y-lineHeight, x+side+gap/2, y+lineHeight)).(*image.RGBA)
	(&font.Drawer{Dst: line, Src: image.NewUniform(c), Face: face, Dot: fixed.P(x, y)}).DrawString(text)
}
