// Package imagenet holds the table of ImageNet's 1,000 classes, in the order that torchvision and timm use.
// The ids and names come from ImageNet and WordNet.
package imagenet

import (
	_ "embed"
	"encoding/csv"
	"strings"
)

// Count is the number of classes.
const Count = 1000

//go:embed classes.csv
var table string

// Class is one of ImageNet's classes.
type Class struct {
	Index    int
	WordNet  string   // such as "n01440764"
	Name     string   // the first synonym; "crane" and "maillot" each name two classes
	Synonyms []string // every name, Name included
}

// Classes returns a fresh copy of the table.
func Classes() []Class {
	rows, err := csv.NewReader(strings.NewReader(table)).ReadAll()
	if err != nil {
		panic("imagenet: the embedded table is broken: " + err.Error())
	}
	classes := make([]Class, Count)
	for i, row := range rows[1:] {
		classes[i] = Class{Index: i, WordNet: row[1], Name: strings.ReplaceAll(row[2], "_", " "), Synonyms: strings.Split(row[3], ", ")}
	}
	return classes
}

// Names returns the short name of each class.
func Names() []string {
	names := make([]string, Count)
	for i, class := range Classes() {
		names[i] = class.Name
	}
	return names
}
