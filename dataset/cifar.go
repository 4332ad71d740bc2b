package dataset

import (
	"bufio"
	"fmt"
	"image"
	"io"
	"regexp"
	"slices"
	"strings"
)

const (
	cifarSide  = 32
	cifarPlane = cifarSide * cifarSide
	cifarBytes = 3 * cifarPlane // red, green and blue planes
)

// cifarFormat is a file of records, each of label bytes and then pixels.
type cifarFormat struct {
	title      string
	files      *regexp.Regexp
	labelBytes int // the last is the label; CIFAR-100 has a coarse one before it
	classes    int
	namesFile  string
	commonName bool // other programs name their files so too
}

var cifarFormats = []*cifarFormat{
	{"CIFAR-10", regexp.MustCompile(`^(data_batch_\d+|test_batch)\.bin$`), 1, 10, "batches.meta.txt", false},
	{"CIFAR-100", regexp.MustCompile(`^(train|test)\.bin$`), 2, 100, "fine_label_names.txt", true},
}

func cifarFormatOf(file entry) *cifarFormat {
	for _, format := range cifarFormats {
		if format.files.MatchString(file.name) {
			return format
		}
	}
	return nil
}

func cifarPart(file entry) string {
	if strings.HasPrefix(file.name, test) {
		return test
	}
	return train
}

func (f *cifarFormat) recordBytes() int64 { return int64(f.labelBytes + cifarBytes) }

// claims reports whether a file with the right name, met in a folder, is to be read in this format.
func (f *cifarFormat) claims(file entry, siblings []entry) bool {
	_, named := find(siblings, f.namesFile)
	size, _ := file.size()
	return !f.commonName || named || (size > 0 && size%f.recordBytes() == 0)
}

func (w *walker) cifar(file entry, format *cifarFormat, siblings []entry) error {
	size, err := file.size()
	if err != nil {
		return err
	}
	if size <= 0 || size%format.recordBytes() != 0 {
		return fmt.Errorf("cut off, or not %s: its %d bytes aren't whole records of %d", format.title, size, format.recordBytes())
	}
	labels, err := w.cifarLabels(format, siblings)
	if err != nil {
		return err
	}
	r, err := file.open()
	if err != nil {
		return err
	}
	defer r.Close()
	records, record := bufio.NewReaderSize(r, 64<<10), make([]byte, format.recordBytes())
	for i := int64(0); i < size/format.recordBytes() && !w.halted(); i++ {
		if _, err := io.ReadFull(records, record); err != nil {
			return err
		}
		class := int(record[format.labelBytes-1])
		if class >= format.classes {
			return fmt.Errorf("damaged, or not %s: record %d has label %d", format.title, i, class)
		}
		decode := cifarOnDisk(file.path, (i+1)*format.recordBytes()-cifarBytes)
		if file.member != nil { // a compressed file can't be read from the middle
			planes := slices.Clone(record[format.labelBytes:])
			decode = func(readFunc) (image.Image, error) { return cifarImage(planes), nil }
		}
		w.image(fmt.Sprintf("%s#%d", file.path, i), fmt.Sprintf("%s_%05d", strings.TrimSuffix(file.name, ".bin"), i), labels[class], decode)
	}
	return nil
}

// cifarLabels returns what each label byte means for the model.
func (w *walker) cifarLabels(format *cifarFormat, siblings []entry) ([]label, error) {
	names := numberNames(format.classes)
	list, named := find(siblings, format.namesFile)
	if named && w.Labels {
		var err error
		if names, err = readNames(list); err != nil {
			return nil, err
		}
		if len(names) != format.classes {
			return nil, fmt.Errorf("%s lists %d classes, and %s has %d", list.path, len(names), format.title, format.classes)
		}
	}
	if w.declared == nil {
		w.declared = names
	}
	byName, _ := w.classes.group(names)
	labels := make([]label, len(names))
	for i, name := range names {
		if labels[i] = byName[name]; w.classes.count == 0 {
			labels[i].index = i
		}
	}
	return labels, nil
}

func cifarOnDisk(path string, offset int64) func(readFunc) (image.Image, error) {
	return func(readFunc) (image.Image, error) {
		planes := make([]byte, cifarBytes)
		if _, err := fileAt(path).ReadAt(planes, offset); err != nil {
			return nil, describe(path, err)
		}
		return cifarImage(planes), nil
	}
}

func cifarImage(planes []byte) image.Image {
	img := image.NewRGBA(image.Rect(0, 0, cifarSide, cifarSide))
	for i := range cifarPlane {
		copy(img.Pix[4*i:], []byte{planes[i], planes[cifarPlane+i], planes[2*cifarPlane+i], 0xff})
	}
	return img
}
