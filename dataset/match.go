package dataset

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/vitshield/vitshield/internal/imagenet"
)

// maxClasses bounds an index where no model does.
const maxClasses = 100_000

// origin is the kind of evidence behind a label.
type origin int

const (
	fromName      origin = iota
	fromIndex            // a number in a table or a record
	fromOwnFolder        // the name of a folder that was given, not found among class folders
)

// label is what is known of an image's class.
type label struct {
	index  int
	text   string
	origin origin
	err    error // why the image can't be given a label that it seems to have
}

var unlabelled = label{index: -1}

func failed(err error) label { return label{index: -1, err: err} }

var errNoSuchClass = errors.New("not one of the model's classes")

// matcher finds a model's classes by name.
type matcher struct {
	count int
	// The classes for each spelling, from the strictest: as written, folded, and by synonym or WordNet id.
	exact, folded, aliases map[string][]int
}

func newMatcher(classes []string) *matcher {
	m := &matcher{count: len(classes), exact: map[string][]int{}, folded: map[string][]int{}, aliases: map[string][]int{}}
	standard := imageNetTable(classes)
	for i, name := range classes {
		m.exact[name] = append(m.exact[name], i)
		m.folded[fold(name)] = append(m.folded[fold(name)], i)
		aliases := strings.Split(name, ",")
		if standard != nil {
			aliases = slices.Concat(aliases, standard[i].Synonyms, []string{standard[i].WordNet, strings.Join(standard[i].Synonyms, ", ")})
		}
		for _, alias := range aliases {
			if key := fold(alias); !slices.Contains(m.aliases[key], i) {
				m.aliases[key] = append(m.aliases[key], i)
			}
		}
	}
	return m
}

// imageNetTable returns ImageNet's table if classes are its classes in its order, and otherwise nil.
// Lists of simplified names are about, so most names must agree, not all.
func imageNetTable(classes []string) []imagenet.Class {
	if len(classes) != imagenet.Count {
		return nil
	}
	table, agree := imagenet.Classes(), 0
	for i, name := range classes {
		if first, _, _ := strings.Cut(name, ","); fold(first) == fold(table[i].Name) || name == table[i].WordNet {
			agree++
		}
	}
	if agree < imagenet.Count/2 {
		return nil
	}
	return table
}

// fold removes the differences between "Golden_Retriever" and "golden retriever".
func fold(name string) string {
	return strings.Join(strings.Fields(strings.ToLower(strings.ReplaceAll(name, "_", " "))), " ")
}

var decimalNumber = regexp.MustCompile(`^\d+(\.\d+|(\.\d+)?[eE]\+\d+)$`)

// parseIndex also takes "7.0" and "7.00E+00", which is how pandas, NumPy and spreadsheets may save a whole number.
func parseIndex(text string) (int, bool) {
	if decimalNumber.MatchString(text) {
		value, _ := strconv.ParseFloat(text, 64)
		text = strconv.FormatFloat(value, 'f', -1, 64)
	}
	n, err := strconv.ParseUint(text, 10, 31)
	return int(n), err == nil
}

// name matches a class's name or WordNet id.
func (m *matcher) name(text string) label {
	if m.count == 0 {
		return label{index: -1, text: text}
	}
	for _, found := range [][]int{m.exact[text], m.folded[fold(text)], m.aliases[fold(text)]} {
		if len(found) == 1 {
			return label{index: found[0], text: text}
		}
		if len(found) > 1 {
			return failed(fmt.Errorf("%q could be any of the classes %v: use an index in a labels.csv, or a WordNet id", text, found))
		}
	}
	return failed(fmt.Errorf("%q is %w", text, errNoSuchClass))
}

// cell matches a table's label, which may also be an index, or empty for an image of unknown class.
func (m *matcher) cell(text string) label {
	if text == "" || text == "-1" {
		return unlabelled
	}
	number, ok := parseIndex(text)
	if !ok {
		return m.name(text)
	}
	index, limit := number, m.count
	if limit == 0 {
		limit = maxClasses
	}
	named := m.exact[text]
	switch {
	case len(named) == 1 && named[0] != index && index < limit:
		return failed(fmt.Errorf("%s is both an index and the name of class %d: use class folders", text, named[0]))
	case len(named) == 1:
		index = named[0]
	case index == m.count && m.count > 0:
		return failed(fmt.Errorf("label %s is outside the classes 0 to %d: do the labels count from 1?", text, limit-1))
	case index >= limit:
		return failed(fmt.Errorf("label %s is outside the classes 0 to %d", text, limit-1))
	}
	return label{index: index, text: strconv.Itoa(number), origin: fromIndex}
}

// group matches names that belong together, such as sibling folders. If the model knows none of them they
// aren't its labels, and matched is false. If it knows some, the rest carry errors.
func (m *matcher) group(names []string) (labels map[string]label, matched bool) {
	labels = make(map[string]label, len(names))
	example := ""
	for _, name := range names {
		labels[name] = m.name(name)
		if example == "" && !errors.Is(labels[name].err, errNoSuchClass) {
			example = name
		}
	}
	numbered := example == "" && m.isNumbering(names)
	for name, l := range labels {
		switch {
		case numbered:
			labels[name] = m.cell(name)
		case example == "":
			labels[name] = label{index: -1, text: name}
		case errors.Is(l.err, errNoSuchClass):
			labels[name] = failed(fmt.Errorf("class %w, though %q beside it is: rename it, or give the labels in a labels.csv", l.err, example))
		}
	}
	return labels, example != "" || numbered
}

// isNumbering reports whether names are the indices of all the classes. Fewer could as well be days or cameras.
func (m *matcher) isNumbering(names []string) bool {
	seen := map[int]bool{}
	for _, name := range names {
		if n, ok := parseIndex(name); ok && n < m.count {
			seen[n] = true
		}
	}
	return m.count > 0 && len(seen) == m.count && len(names) == m.count
}
