package dataset

import (
	"image/color"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/vitshield/vitshield/internal/imagenet"
)

func split(name string, classes []string) Options {
	return Options{Labels: true, Classes: classes, Split: name}
}

// expectList compares the classes that List finds, and the labels of its samples.
func expectList(t *testing.T, paths string, o Options, wantClasses []string, wantLabels ...int) {
	t.Helper()
	samples, classes, err := List(strings.Fields(paths), o)
	check(t, err)
	var labels []int
	for _, s := range samples {
		labels = append(labels, s.Label)
	}
	if diff := cmp.Diff(wantClasses, classes) + cmp.Diff(wantLabels, labels); diff != "" {
		t.Errorf("listing %q: %s", paths, diff)
	}
}

func TestClassFolders(t *testing.T) {
	create(t, "d/Guinea_Pig/a.png", "d/cat/indoors/b.png", "d/cat/c.png", "d/dog/images/d.png", "d/loose.png", "d/.cache/e.png")
	expect(t, "d", labelled(pets), "d/Guinea_Pig/a.png 2", "d/cat/c.png 1", "d/cat/indoors/b.png 1", "d/dog/images/d.png 0", "d/loose.png -1")
	expect(t, "d/cat d/dog d/dog/images/d.png d/cat/c.png", labelled(pets), "d/cat/c.png 1", "d/cat/indoors/b.png 1", "d/dog/images/d.png 0", "d/dog/images/d.png 0", "d/cat/c.png 1")
	expectList(t, "d", labelled(nil), []string{"Guinea_Pig", "cat", "dog"}, 0, 1, 1, 2, -1)
	expectList(t, "d/dog d/Guinea_Pig", labelled(nil), []string{"Guinea_Pig", "dog"}, 1, 0)
	expectList(t, "d/dog", labelled(nil), nil, -1)
	expectList(t, "d/dog d/Guinea_Pig", Options{}, nil, -1, -1)
	t.Chdir("d/Guinea_Pig")
	expect(t, ". a.png", labelled(pets), "a.png 2", "a.png 2")
}

func TestFoldersThatAreNotClasses(t *testing.T) {
	create(t, "trips/1/a.png", "trips/2/a.png", "home/cat/a.png", "home/work/a.png", "numbered/0/a.png", "numbered/1/a.png", "numbered/2/a.png")
	expect(t, "trips", labelled(pets), "trips/1/a.png -1", "trips/2/a.png -1")
	expect(t, "home", labelled(pets), "home/cat/a.png 1", `home/work/a.png ! "work" is not one of the model's classes, though "cat"`)
	expect(t, "home/cat home/cat/a.png", labelled(pets), "home/cat/a.png -1", "home/cat/a.png -1")
	expect(t, "numbered numbered/2/a.png", labelled(pets), "numbered/0/a.png 0", "numbered/1/a.png 1", "numbered/2/a.png 2", "numbered/2/a.png 2")
}

func TestImageNetNames(t *testing.T) {
	create(t, "nette/train/n01440764/a.png", "nette/train/n03028079/a.png", "nette/val/n03028079/a.png", "nette/noisy.csv=",
		"named/Tinca_tinca/a.png", "named/crane/a.png", "named/n03126707/a.png")
	var long []string // as transformers has them
	for _, class := range imagenet.Classes() {
		long = append(long, strings.Join(class.Synonyms, ", "))
	}
	for _, classes := range [][]string{imagenet.Names(), long} {
		expect(t, ".", split("", classes), "named/Tinca_tinca/a.png -1", "named/crane/a.png -1", "named/n03126707/a.png -1",
			"nette/train/n01440764/a.png -1", "nette/train/n03028079/a.png -1", "nette/val/n03028079/a.png -1")
		expect(t, "nette", split("", classes), "nette/train/n01440764/a.png 0", "nette/train/n03028079/a.png 497", "nette/val/n03028079/a.png 497")
		expect(t, "nette", split(test, classes), "nette/val/n03028079/a.png 497")
		expect(t, "named", labelled(classes), "named/Tinca_tinca/a.png 0", "named/crane/a.png ! [134 517]", "named/n03126707/a.png 517")
	}
	expect(t, "nette", split(test, numberNames(1000)), "nette/val/n03028079/a.png -1")
}

func TestSplits(t *testing.T) {
	// "train" is also a class.
	create(t, "z.zip="+archive("set/train/bus/a.png", "set/train/train/b.png", "set/test/bus/c.png", "set/test/train/d.png", "set/val/bus/e.png"),
		"set/test/bus/c.png", "set/test/train/d.png")
	vehicles := []string{"bus", "train"}
	expect(t, "z.zip", split(train, vehicles), "z.zip/set/train/bus/a.png 0", "z.zip/set/train/train/b.png 1")
	expect(t, "z.zip", split(test, vehicles), "z.zip/set/test/bus/c.png 0", "z.zip/set/test/train/d.png 1")
	expectList(t, "z.zip", split("", nil), vehicles, 0, 1, 0, 1, 0)
	expect(t, "set", split(train, vehicles), "set ! no train part")
	expect(t, "set/test set/test/train/d.png", split(train, vehicles), "set/test/bus/c.png 0", "set/test/train/d.png 1", "set/test/train/d.png 1")
}

func TestTinyImageNet(t *testing.T) {
	create(t, "t/wnids.txt=n03028079\nn01443537\n", "t/train/n01443537/images/a.png", "t/train/n01443537/n01443537_boxes.txt=", "t/train/n03028079/images/b.png",
		"t/val/images/c.png", "t/val/val_annotations.txt=c.png\tn01443537\t0\t32\t44\t62\n", "t/test/images/d.png")
	expect(t, "t", split("", imagenet.Names()), "t/test/images/d.png -1", "t/train/n01443537/images/a.png 1", "t/train/n03028079/images/b.png 497", "t/val/images/c.png 1")
	expectList(t, "t", split(train, nil), []string{"n03028079", "n01443537"}, 1, 0)
	expectList(t, "t", split(test, nil), []string{"n03028079", "n01443537"}, 1)
}

func TestClassesFromTheData(t *testing.T) {
	create(t, "i/a.png", "i/b.png", "i/labels.csv=a.png,2\nb.png,0", "n/a.png", "n/b.png", "n/c.png", "n/labels.csv=a.png,dog\nb.png,cat\nc.png,Dog",
		"f/1/a.png", "f/2/a.png", "f/10/a.png")
	expectList(t, "i", labelled(nil), []string{"0", "1", "2"}, 2, 0)
	expectList(t, "n", labelled(nil), []string{"cat", "dog"}, 1, 0, 1)
	expectList(t, "f", labelled(nil), []string{"1", "2", "10"}, 0, 2, 1)
	expect(t, "i", labelled([]string{"1", "2", "10"}), "i/a.png ! both an index and the name", "i/b.png 0")
	if _, _, err := List([]string{"i", "n"}, labelled(nil)); err == nil || !strings.Contains(err.Error(), "mixed") {
		t.Errorf("indices and names together gave %v", err)
	}
	if _, _, err := List([]string{"missing", "i"}, labelled(nil)); err == nil {
		t.Error("List passed over an error")
	}
}

// cifarRecord is black but for the pixel at x=1, y=2.
func cifarRecord(labels ...byte) string {
	planes := make([]byte, 3072)
	planes[65], planes[1024+65], planes[2048+65] = 10, 20, 30
	return string(labels) + string(planes)
}

func TestCIFAR(t *testing.T) {
	letters := strings.Fields("j i h g f e d c b a")
	files := []string{"c/batches.meta.txt=" + strings.Join(letters, "\n") + "\n\n", "c/data_batch_1.bin=" + cifarRecord(9) + cifarRecord(1), "c/test_batch.bin=" + cifarRecord(0)}
	create(t, append(files, "c.zip="+archive(files...), "h/train.bin="+cifarRecord(19, 99), "h/test.bin=something else",
		"cut/test_batch.bin="+cifarRecord(1)[1:], "bad/test_batch.bin="+cifarRecord(10))...)
	for _, root := range []string{"c", "c.zip"} {
		expectList(t, root, split(train, nil), letters, 9, 1)
		samples, _, err := List([]string{root}, Options{Split: train})
		check(t, err)
		img, err := samples[1].Open()
		check(t, err)
		if got := img.At(1, 2); got != (color.RGBA{10, 20, 30, 255}) || samples[1].Name != "data_batch_1_00001" {
			t.Errorf("%s has the pixel %v", samples[1].Name, got)
		}
	}
	expect(t, "c", split(test, strings.Fields("a b c d e f g h i j")), "c/test_batch.bin#0 9")
	expect(t, "c/test_batch.bin", labelled(pets), "c/test_batch.bin#0 -1")
	expect(t, "h", labelled(nil), "h/train.bin#0 99")
	expect(t, "cut bad", Options{}, "cut/test_batch.bin ! cut off", "bad/test_batch.bin ! label 10")
}

func TestRealDataSets(t *testing.T) {
	root := os.Getenv("VITSHIELD_TEST_DATA")
	if root == "" {
		t.Skip("set VITSHIELD_TEST_DATA to the data folder")
	}
	for _, set := range []struct {
		path            string
		options         Options
		images, classes int
	}{
		{"cifar-10-batches-bin", split(train, nil), 5000, 10},
		{"cifar-10-batches-bin", split(test, nil), 2000, 10},
		{"cifar-100.zip", split(train, nil), 5000, 100},
		{"cifar-100.zip", split(test, nil), 2000, 100},
		{"tiny-imagenet.zip", split(train, nil), 5000, 200},
		{"tiny-imagenet.zip", split(test, imagenet.Names()), 2000, 1000},
		{"photos", labelled(imagenet.Names()), 1000, 1000},
	} {
		samples, classes, err := List([]string{filepath.Join(root, set.path)}, set.options)
		check(t, err)
		if len(samples) != set.images || len(classes) != set.classes {
			t.Errorf("%s: %d images in %d classes, want %d in %d", set.path, len(samples), len(classes), set.images, set.classes)
		}
		for i, s := range samples {
			if s.Label < 0 {
				t.Fatalf("%s has no label", s.Path)
			}
			if i%50 == 0 {
				_, err := s.Open()
				check(t, err)
			}
		}
	}
}
