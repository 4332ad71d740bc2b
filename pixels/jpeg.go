package pixels

import (
	"bytes"
	"context"
	"errors"
	"image"
	"slices"

	"github.com/vitshield/vitshield/internal/jpeg"
)

func inspectJPEG(ctx context.Context, f *file) error {
	const app1, app2 = 0xe1, 0xe2
	const maxEXIFBytes = 1 << 22
	var index []byte // of further pictures, from its own start to the file's end
	picture, err := jpeg.Parse(ctx, f.data, func(marker byte, body []byte, offset int) {
		switch {
		case marker == app1 && starts(exifPrefix)(body) && f.exif == nil:
			f.exif = body
		case marker == app1 && starts(exifPrefix)(body) && len(f.exif) <= maxEXIFBytes:
			f.exif = append(f.exif, body[len(exifPrefix):]...)
		case marker == app1 && starts("http://ns.adobe.com/xap/1.0/\x00")(body):
			f.xmp = body
		case marker == app2 && starts("MPF\x00")(body):
			index = f.data[offset+4:]
		}
	})
	if picture.Width > 0 {
		if err := f.setSize(picture.Width, picture.Height); err != nil {
			return err
		}
	}
	switch {
	case errors.Is(err, jpeg.ErrScans):
		return tooLarge("it is %w", err)
	case err != nil:
		return err
	case len(f.exif) > maxEXIFBytes:
		return tooLarge("its EXIF data is over the limit of %s", amount(maxEXIFBytes))
	case hasMorePictures(ctx, f, index):
		return errPages
	}
	f.working = picture.WorkingBytes()
	return f.addStill(func(ctx context.Context, put func(strip)) error {
		return picture.Decode(ctx, func(top int, rows []byte) { put(strip{pix: rows, width: picture.Width, y: top}) })
	})
}

// hasMorePictures tells a multi-picture file (MPO) from a photo that carries previews, a depth map or a gain map. Both use
// the same index. Phones leave the type of their extras undefined, as Pillow does that of its frames: such a picture is
// taken for a frame when it has the first one's size, isn't a gain map, and the file names no camera.
func hasMorePictures(ctx context.Context, f *file, index []byte) bool {
	const (
		tagPictures           = 0xb002
		recordBytes           = 16
		undefined, multiFrame = 0, 2
		maxPictures           = 64
		headerBytes           = 1 << 18
	)
	dir, _ := firstDirectory(index) // a damaged index leads to no pictures
	records := dir.field(tagPictures).bytes
	if len(records) > maxPictures*recordBytes {
		return true
	}
	namesCamera := len(records) > 0 && f.tags().field(tagMake).count > 0
	for ; len(records) >= 2*recordBytes; records = records[recordBytes:] {
		record := records[recordBytes:]
		_, picture, _ := take(index, uint64(dir.order.Uint32(record[8:])))
		if !starts("\xff\xd8")(picture) {
			continue
		}
		picture = picture[:min(len(picture), headerBytes)]
		switch byte(dir.order.Uint32(record) >> 16) {
		case multiFrame:
			return true
		case undefined:
			header, _ := jpeg.Parse(ctx, picture, func(byte, []byte, int) {})
			sameSize := image.Pt(header.Width, header.Height) == f.size
			if sameSize && !namesCamera && !isGainMap(picture) {
				return true
			}
		}
	}
	return false
}

// isGainMap looks for the namespaces of Adobe and Android, of Apple, and of ISO.
func isGainMap(picture []byte) bool {
	return slices.ContainsFunc([]string{"hdr-gain-map", "HDRGainMap", "urn:iso:std:iso:ts:21496"},
		func(name string) bool { return bytes.Contains(picture, []byte(name)) })
}
