package pixels

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"image"
	"slices"
)

// TIFF tags.
const (
	tagSubfileType                   = 254
	tagWidth, tagHeight              = 256, 257
	tagBits, tagCompression          = 258, 259
	tagColourModel, tagFillOrder     = 262, 266
	tagStripOffsets, tagSamples      = 273, 277
	tagStripRows, tagStripBytes      = 278, 279
	tagPlanes, tagFaxOptions         = 284, 292
	tagPredictor, tagPalette         = 317, 320
	tagTileWidth, tagTileHeight      = 322, 323
	tagTileOffsets, tagTileBytes     = 324, 325
	tagExtraSamples, tagSampleFormat = 338, 339
	tagXMP, tagDNGVersion            = 700, 50706
	previewSubfile, maskSubfile      = 1, 4 // bits of the subfile type
)

func shapesPicture(tag uint16) bool {
	return slices.Contains([]uint16{
		tagWidth, tagHeight, tagBits, tagCompression, tagColourModel, tagFillOrder, tagStripOffsets, tagOrientation,
		tagSamples, tagStripRows, tagStripBytes, tagPlanes, tagFaxOptions, tagPredictor, tagPalette, tagTileWidth,
		tagTileHeight, tagTileOffsets, tagTileBytes, tagExtraSamples, tagSampleFormat,
	}, tag)
}

// A tiffFile is the first picture of a TIFF file. Its strips are taken as tiles of the whole width.
type tiffFile struct {
	directory
	size, tile     image.Point
	offsets, sizes field
	layout         layout
	compression    int
	predicts       bool // each sample is stored less the one to its left
	reversed       bool // the bits of each stored byte are
}

func inspectTIFF(_ context.Context, f *file) error {
	dir, err := firstDirectory(f.data)
	if err := cmp.Or(err, dir.flaw); err != nil {
		return err
	}
	if dir.integer(tagSubfileType, 0)&previewSubfile != 0 || dir.field(tagDNGVersion).count > 0 {
		return errors.New("it starts with a preview, as camera raw files do: convert it to JPEG or PNG")
	}
	if err := f.setSize(dir.integer(tagWidth, 0), dir.integer(tagHeight, 0)); err != nil {
		return err
	}
	t := &tiffFile{directory: dir, size: f.size}
	for _, step := range []func() error{t.checkPages, t.readCompression, t.readLayout, t.readTiles} {
		if err := step(); err != nil {
			return err
		}
	}
	f.exif, f.xmp = f.data, dir.field(tagXMP).bytes
	f.alpha, f.working = t.layout.alpha, rowWorkingBytes(t.tile.X)
	return f.addStill(t.draw)
}

func (t *tiffFile) checkPages() error {
	const maxParts = 64
	for dir, parts := t.directory, 1; dir.next != 0; parts++ {
		dir, _ = dir.at(dir.next)
		if len(dir.fields) == 0 && dir.next == 0 {
			break // the link leads nowhere
		}
		if max(dir.integer(tagSubfileType, 0), 0)&(previewSubfile|maskSubfile) == 0 || parts == maxParts {
			return errPages
		}
	}
	return nil
}

func (t *tiffFile) readCompression() error {
	const twoDimensional = 1 // a bit of the fax options
	t.compression = t.integer(tagCompression, uncompressed)
	t.reversed = t.integer(tagFillOrder, 1) == 2
	switch t.compression {
	case uncompressed, packBits, faxGroup4:
	case faxGroup3:
		if t.integer(tagFaxOptions, 0)&twoDimensional != 0 {
			return errors.New("two-dimensional Group 3 compression is not supported")
		}
	case lzwCompression, deflate, oldDeflate: // Pillow and libtiff ignore a predictor with any other
		predictor := t.integer(tagPredictor, 1)
		t.predicts = predictor == 2
		if predictor != 1 && (!t.predicts || t.integer(tagBits, 1) < 8) {
			return fmt.Errorf("predictor %d is not supported for these samples", predictor)
		}
	case oldJPEG, newJPEG:
		return errors.New("JPEG compression inside TIFF is not supported")
	default:
		return fmt.Errorf("compression %d is not supported", t.compression)
	}
	return nil
}

// allEqual reports whether each of a tag's first n values is v.
func (t *tiffFile) allEqual(tag uint16, n, v int) bool {
	values := t.field(tag)
	for i := range min(n, values.count) {
		if values.integer(i) != v {
			return false
		}
	}
	return true
}

func (t *tiffFile) readLayout() error {
	const whiteIsZero, blackIsZero, rgb, indexed, cmyk = 0, 1, 2, 3, 5
	const unspecified, premultiplied, straightAlpha = 0, 1, 2
	const maxSamples = 8
	l := &t.layout
	l.bits, l.samples = t.integer(tagBits, 1), t.integer(tagSamples, 1)
	l.littleEndian = t.order == binary.LittleEndian
	model := t.integer(tagColourModel, whiteIsZero)
	l.colours = map[int]int{whiteIsZero: 1, blackIsZero: 1, indexed: 1, rgb: 3, cmyk: 4}[model]
	isFax := t.compression == faxGroup3 || t.compression == faxGroup4
	knownBits := l.bits == 8 || l.bits == 16 && model != indexed || l.samples == 1 && slices.Contains([]int{1, 2, 4}, l.bits)
	switch {
	case l.colours == 0:
		return fmt.Errorf("colour model %d is not supported", model)
	case l.samples < l.colours || l.samples > maxSamples || isFax && l.bits != 1:
		return damaged("its samples don't suit its colour model or its compression")
	case !t.allEqual(tagSampleFormat, l.samples, 1):
		return errors.New("signed and floating-point samples are not supported")
	case !knownBits || !t.allEqual(tagBits, l.samples, l.bits):
		return fmt.Errorf("%d-bit samples are not supported", l.bits)
	case l.samples > 1 && t.integer(tagPlanes, 1) != 1:
		return errors.New("separate colour planes are not supported")
	case l.bits == 16 && model == whiteIsZero:
		return ambiguous("Pillow shows 16-bit grey in which zero is white as a negative")
	}
	if l.samples > l.colours {
		extra := t.integer(tagExtraSamples, straightAlpha)
		l.alpha, l.premultiply = extra != unspecified, extra == premultiplied
	}
	if model == indexed {
		return t.readPalette()
	}
	l.setGrey(model == whiteIsZero)
	return nil
}

func (t *tiffFile) readPalette() error {
	values := t.field(tagPalette)
	n := values.count / 3
	if n == 0 || n > 256 || values.count%3 != 0 {
		return damaged("its palette is malformed")
	}
	colours := make([]byte, values.count)
	for i := range colours {
		colours[i] = byte(values.integer(i%3*n+i/3) >> 8)
	}
	t.layout.setPalette(colours)
	return nil
}

func (t *tiffFile) readTiles() error {
	const leastTile, mostPadding = 8, 4096
	t.offsets, t.sizes = t.field(tagStripOffsets), t.field(tagStripBytes)
	t.tile = image.Pt(t.size.X, min(t.integer(tagStripRows, t.size.Y), t.size.Y))
	if t.field(tagTileWidth).count+t.field(tagTileOffsets).count > 0 {
		if t.offsets.count > 0 {
			return ambiguous("it has both strips and tiles")
		}
		t.offsets, t.sizes = t.field(tagTileOffsets), t.field(tagTileBytes)
		t.tile = image.Pt(t.integer(tagTileWidth, 0), t.integer(tagTileHeight, 0))
		if min(t.tile.X, t.tile.Y) < leastTile || t.tile.X > t.size.X+mostPadding {
			return damaged("its tiles have an absurd size")
		}
		t.tile.Y = min(t.tile.Y, t.size.Y)
	}
	if t.tile.Y <= 0 {
		return damaged("its strips have no rows")
	}
	tiles := t.tilesAcross() * ((t.size.Y + t.tile.Y - 1) / t.tile.Y)
	switch {
	case t.offsets.count > tiles:
		return ambiguous("it has more strips or tiles than its size needs")
	case t.offsets.count < tiles || t.compression != uncompressed && t.sizes.count < tiles:
		return damaged("it has fewer strips or tiles than its size needs")
	}
	return nil
}

func (t *tiffFile) tilesAcross() int { return (t.size.X + t.tile.X - 1) / t.tile.X }
