package fit

import (
	"image"
	"image/color"
	"math/rand/v2"

	"golang.org/x/image/draw"
	"golang.org/x/image/font"
	"golang.org/x/image/font/basicfont"
	"golang.org/x/image/math/fixed"

	"github.com/vitshield/vitshield/internal/damage"
	"github.com/vitshield/vitshield/pixels"
)

// graphicClass is that of an honest image that no camera took.
const graphicClass = "graphic"

// drawGraphic makes a page, a captioned picture, a cut-out or a drawing out of a photograph. Flat colours and hard edges
// are as foreign to a photograph as a perturbation is, so a fit must see them, both clean and attacked.
func drawGraphic(r *rand.Rand, photo image.Image) (image.Image, error) {
	switch r.IntN(9) {
	case 7, 8:
		return cutOut(r, photo)
	case 0, 1:
		return page(r, photo), nil
	case 2:
		canvas := pixels.FromImage(photo).Round()
		for _, top := range []int{0, canvas.Rect.Dy() * 7 / 8} {
			write(r, canvas, image.Rect(0, top, canvas.Rect.Dx(), top+canvas.Rect.Dy()/8), oneOf(r, color.White, color.Black))
		}
		return canvas, nil
	case 3:
		return shapes(r, photo.Bounds().Size()), nil
	}
	soft, err := damage.Blur(between(r, 0.1, 0.4))(photo, r)
	if err != nil {
		return nil, err
	}
	if r.IntN(2) == 0 {
		return poster(r, pixels.FromImage(soft)), nil
	}
	return outlines(r, pixels.FromImage(photo), pixels.FromImage(soft)), nil
}

func anyColour(r *rand.Rand) color.Color {
	return color.RGBA{uint8(r.Uint32()), uint8(r.Uint32()), uint8(r.Uint32()), 255}
}

// anyBox returns a rectangle within a size, whose sides are shares from lo to hi of it.
func anyBox(r *rand.Rand, size image.Point, lo, hi float64) image.Rectangle {
	box := image.Pt(int(between(r, lo, hi)*float64(size.X)), int(between(r, lo, hi)*float64(size.Y)))
	return image.Rectangle{Max: box}.Add(image.Pt(r.IntN(size.X-box.X+1), r.IntN(size.Y-box.Y+1)))
}

func fill(canvas draw.Image, box image.Rectangle, c color.Color) {
	draw.Draw(canvas, box, image.NewUniform(c), image.Point{}, draw.Src)
}

// write fills the height of a box with a line of random letters.
func write(r *rand.Rand, canvas draw.Image, box image.Rectangle, ink color.Color) {
	const letters = "etaoin shrdlu cmfwyp ETAOIN 0123"
	face := basicfont.Face7x13
	line := image.NewRGBA(image.Rect(0, 0, 1+box.Dx()*face.Height/max(1, box.Dy()), face.Height))
	text := make([]byte, 1+r.IntN(1+line.Rect.Dx()/face.Advance))
	for i := range text {
		text[i] = letters[r.IntN(len(letters))]
	}
	pen := font.Drawer{Dst: line, Src: image.NewUniform(ink), Face: face, Dot: fixed.P(2, face.Ascent)}
	pen.DrawBytes(text)
	draw.BiLinear.Scale(canvas, box, line, line.Rect, draw.Over, nil)
}

func page(r *rand.Rand, photo image.Image) image.Image {
	size := photo.Bounds().Size()
	canvas := image.NewRGBA(image.Rectangle{Max: size})
	paper := uint8(255 - r.IntN(2)*r.IntN(30))
	if r.IntN(3) == 0 {
		paper = uint8(r.IntN(40))
	}
	fill(canvas, canvas.Rect, color.Gray{paper})
	height := max(2, int(between(r, 0.015, 0.06)*float64(size.Y)))
	for top := 0; top < size.Y; top += height * 3 / 2 {
		line := image.Rect(0, top, size.X, top+height)
		if r.IntN(7) == 0 {
			line.Max.X = 1 + r.IntN(size.X)
			fill(canvas, line, anyColour(r))
		} else if r.IntN(5) > 0 {
			write(r, canvas, line, color.Gray{255 - paper})
		}
	}
	if r.IntN(3) > 0 {
		draw.BiLinear.Scale(canvas, anyBox(r, size, 0.25, 0.8), photo, photo.Bounds(), draw.Src, nil)
	}
	return canvas
}

func shapes(r *rand.Rand, size image.Point) image.Image {
	canvas := image.NewRGBA(image.Rectangle{Max: size})
	fill(canvas, canvas.Rect, oneOf[color.Color](r, color.White, anyColour(r)))
	stroke := r.IntN(2 + size.X/100)
	for range 3 + r.IntN(12) {
		box, inside, round := anyBox(r, size, 0.05, 0.5), anyColour(r), r.IntN(2) == 0
		paint := fill
		if round {
			paint = fillOval
		}
		paint(canvas, box, color.Black)
		paint(canvas, box.Inset(stroke), inside)
	}
	return canvas
}

func fillOval(canvas draw.Image, box image.Rectangle, c color.Color) {
	for y := range box.Dy() {
		for x := range box.Dx() {
			u, v := float64(2*x+1)/float64(box.Dx())-1, float64(2*y+1)/float64(box.Dy())-1
			if u*u+v*v <= 1 {
				canvas.Set(box.Min.X+x, box.Min.Y+y, c)
			}
		}
	}
}

// cutOut shows a part of a photograph on a white page, as a transparent image is seen. Smoothed, it looks like an icon.
func cutOut(r *rand.Rand, photo image.Image) (image.Image, error) {
	size := photo.Bounds().Size()
	canvas := image.NewRGBA(image.Rectangle{Max: size})
	fill(canvas, canvas.Rect, color.White)
	// The coarser the outline is drawn, the softer its edge.
	outline := image.NewAlpha(image.Rectangle{Max: size.Div(oneOf(r, 1, 2, 4, 12)).Add(image.Pt(1, 1))})
	opacity := color.Alpha{oneOf[uint8](r, 255, 255, 255, 150)}
	for range 1 + r.IntN(4) {
		oneOf(r, fillOval, fillOval, fill)(outline, anyBox(r, outline.Rect.Size(), 0.3, 0.9), opacity)
	}
	mask := image.NewAlpha(canvas.Rect)
	draw.BiLinear.Scale(mask, mask.Rect, outline, outline.Rect, draw.Src, nil)
	if r.IntN(3) == 0 {
		shadow := canvas.Rect.Add(size.Div(50))
		draw.DrawMask(canvas, shadow, image.NewUniform(color.Gray{150}), image.Point{}, mask, image.Point{}, draw.Over)
	}
	if r.IntN(2) == 0 {
		smooth, err := damage.Blur(between(r, 0.03, 0.3)).Then(damage.Saturate(between(r, 1, 2.5)))(photo, r)
		if err != nil {
			return nil, err
		}
		photo = smooth
	}
	draw.DrawMask(canvas, canvas.Rect, photo, photo.Bounds().Min, mask, image.Point{}, draw.Over)
	return canvas, nil
}

// poster paints an image in a few of its own colours.
func poster(r *rand.Rand, img *pixels.Image) image.Image {
	palette := make(color.Palette, 4+r.IntN(12))
	for i := range palette {
		palette[i] = img.At(r.IntN(img.Width), r.IntN(img.Height))
	}
	flat := image.NewPaletted(img.Bounds(), palette)
	draw.Draw(flat, flat.Rect, img.Round(), image.Point{}, draw.Src)
	return pixels.FromImage(flat).Round()
}

// outlines draws in grey on white where an image is darker than its surroundings.
func outlines(r *rand.Rand, sharp, soft *pixels.Image) image.Image {
	gain := float32(between(r, 1, 5))
	for i := 0; i < len(sharp.Pix); i += 3 {
		darker := soft.Pix[i] + soft.Pix[i+1] + soft.Pix[i+2] - sharp.Pix[i] - sharp.Pix[i+1] - sharp.Pix[i+2]
		grey := min(max(1-gain*darker, 0), 1)
		sharp.Pix[i], sharp.Pix[i+1], sharp.Pix[i+2] = grey, grey, grey
	}
	return sharp.Round()
}
