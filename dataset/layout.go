package dataset

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

const (
	train      = "train"
	test       = "test"
	validation = "val"

	// imagesFolder only groups files, as in Tiny-ImageNet: it is never a class.
	imagesFolder = "images"
)

// partOf gives the part of a data set that a folder's name stands for.
var partOf = map[string]string{
	"train": train, "training": train,
	"test": test, "testing": test,
	"val": validation, "valid": validation, "validation": validation,
}

var wordNetID = regexp.MustCompile(`^n\d{8}$`)

func (e entry) part() string { return partOf[strings.ToLower(e.name)] }

func (e entry) groupsImages() bool { return strings.EqualFold(e.name, imagesFolder) }

// isVisibleFolder is false for what tools leave about, such as .ipynb_checkpoints.
func (e entry) isVisibleFolder() bool {
	return e.mode.IsDir() && !strings.HasPrefix(e.name, ".") && e.name != "__MACOSX"
}

// contents is a folder's entries, seen as a level of a data set.
type contents struct {
	entries   []entry
	folders   []entry // the visible ones
	hasImages bool
}

func (e entry) contents() (contents, error) {
	entries, err := e.list()
	c := contents{entries: entries, hasImages: slices.ContainsFunc(entries, entry.hasImageName)}
	for _, e := range entries {
		if e.isVisibleFolder() {
			c.folders = append(c.folders, e)
		}
	}
	return c, err
}

func (c contents) folderNames() []string {
	names := make([]string, len(c.folders))
	for i, e := range c.folders {
		names[i] = e.name
	}
	return names
}

// parts returns the folders of a data set's parts, or nil if these folders aren't that.
// One such name among others proves nothing: CIFAR-100 has a class named "train".
func (c contents) parts() map[string]entry {
	parts := map[string]entry{}
	for _, e := range c.folders {
		if e.part() != "" {
			parts[e.part()] = e
		}
	}
	_, hasTrain := parts[train]
	if (hasTrain && len(parts) > 1) || (len(parts) > 0 && len(parts) == len(c.folders) && !c.hasImages) {
		return parts
	}
	return nil
}

// wraps reports whether the class folders, if there are any, lie further down.
func (c contents) wraps() bool {
	return (len(c.folders) == 1 && !c.hasImages) || slices.ContainsFunc(c.folders, entry.groupsImages)
}

// choosePart picks the folder for a split. ImageNet and its offshoots publish no labels for their test parts,
// so there the validation part is the one to test on.
func choosePart(parts map[string]entry, split string) (entry, error) {
	chosen, ok := parts[split]
	if val, hasVal := parts[validation]; split == test && hasVal && (!ok || (!looksLabelled(chosen) && looksLabelled(val))) {
		return val, nil
	}
	if !ok {
		return entry{}, fmt.Errorf("the data set has no %s part: name the folder that you mean", split)
	}
	return chosen, nil
}

func looksLabelled(dir entry) bool {
	c, _ := dir.contents()
	_, hasTable := find(c.entries, labelsName, annotationsName)
	return hasTable || slices.ContainsFunc(c.folders, func(e entry) bool { return !e.groupsImages() })
}

// ownClass is the class that a folder's own name gives its images, when the walk began in it or below it.
// ImageNet has classes such as "desk" and "notebook", so a name counts only if every folder beside it is a class too.
func ownClass(dir entry, classes *matcher) label {
	parent, ok := dir.parent()
	if ok && dir.groupsImages() {
		dir = parent
		parent, ok = dir.parent()
	}
	if !ok || (dir.part() != "" && parent.part() == "") {
		return unlabelled
	}
	l := classes.name(dir.name)
	if classes.count == 0 {
		l.origin = fromOwnFolder
		return l
	}
	if l.err == nil && wordNetID.MatchString(dir.name) {
		return l
	}
	if _, numbered := parseIndex(dir.name); l.err != nil && !numbered {
		return unlabelled
	}
	siblings, _ := parent.contents()
	labels, matched := classes.group(siblings.folderNames())
	for _, sibling := range labels {
		matched = matched && !errors.Is(sibling.err, errNoSuchClass)
	}
	if !matched {
		return unlabelled
	}
	return cmp.Or(labels[dir.name], l)
}
