// Package pixels reads image files and prepares them for a model as Pillow does: the same orientation, colours, resize and
// crop. Normalisation is the model's job, so values here are always in [0,1].
//
// [Open] and [Decode] read a file within safe limits. A [Decoder] takes a context, other limits and further formats.
//
// # What a file shows
//
// All eight EXIF orientations apply, in JPEG, PNG, WebP and TIFF, and XMP's applies where EXIF has none. Samples of 16 bits
// keep their high byte, so grey 32768 is mid-grey, where Pillow would clip it to white. CMYK converts as in Pillow. Colour
// profiles and gamma are ignored.
//
// A decoded image keeps its alpha. Resizing and copying drop it, as Pillow's convert("RGB") does, and each pixel keeps its
// stored colour. [OnBackground] gives what a viewer sees instead.
//
// An animation decodes to an [*Animation], whose [Frames] are images. A TIFF of several pages, or a JPEG of several
// pictures, is refused. Thumbnails, depth maps and gain maps in a JPEG, and reduced copies in a TIFF, don't count and
// aren't read. An extra JPEG picture counts if its index calls it a frame, or if it has no stated type, has the main
// picture's size and is no gain map, in a file that names no camera. A file can lie about these, so pass on the pixels
// that were checked, not the file.
//
// A file on which decoders disagree is refused: one whose tables, colour markers, scans, chunks or strips are repeated or
// out of place, a progressive JPEG that lacks coarse detail, and a JPEG whose coefficients overflow. A flaw that changes
// no pixel, such as a spare row or a missing end marker, is forgiven.
//
// # Images that you decoded yourself
//
// These are taken as they are, and not turned upright. Half-size chroma in an [*image.YCbCr] is interpolated as by
// libjpeg.
//
// Importing this package makes [image.Decode] read all six formats, and give lossy WebP its true colours. The image from a
// direct call of golang.org/x/image/webp's Decode has a limited range that its type doesn't record, and looks washed out.
package pixels
