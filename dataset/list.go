package dataset

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
)

// List gathers what Walk yields. Its error names every path that is bad.
//
// With Options.Labels and no Options.Classes, the classes come from the data, and the labels index them. They
// are those of a batches.meta.txt, fine_label_names.txt or wnids.txt; or "0" to the highest index, where labels
// are indices; or else the class folders' names and the labels' texts, sorted. Data without labels has none.
func List(paths []string, o Options) (samples []Sample, classes []string, err error) {
	var bad []error
	w := newWalker(o, func(s Sample, failure error) bool {
		samples = append(samples, s)
		if failure != nil {
			bad = append(bad, failure)
		}
		return true
	})
	w.run(paths)
	if err := JoinErrors(bad); err != nil {
		return nil, nil, err
	}
	if len(o.Classes) > 0 || !o.Labels {
		return samples, o.Classes, nil
	}
	if err := checkUnmixed(samples); err != nil {
		return nil, nil, err
	}
	classes = inferClasses(samples, w.declared)
	found := newMatcher(classes)
	for i, s := range samples {
		l := unlabelled
		if s.Class != "" && classes != nil {
			l = found.name(s.Class)
		}
		samples[i].Label, samples[i].Class = l.index, l.text
	}
	return samples, classes, nil
}

// JoinErrors makes one error of those of many files, with a line for each of the first thousand.
func JoinErrors(errs []error) error {
	const most = 1000
	if len(errs) < 2 {
		return errors.Join(errs...)
	}
	lines := []error{fmt.Errorf("%d inputs can't be used:", len(errs))} //nolint:revive,staticcheck // a list follows
	lines = append(lines, errs[:min(len(errs), most)]...)
	if len(errs) > most {
		lines = append(lines, fmt.Errorf("and %d more", len(errs)-most))
	}
	return errors.Join(lines...)
}

// checkUnmixed refuses indices beside names, as nothing says which name an index stands for.
func checkUnmixed(samples []Sample) error {
	indexed := slices.IndexFunc(samples, func(s Sample) bool { return s.origin == fromIndex })
	named := slices.IndexFunc(samples, func(s Sample) bool {
		_, numeric := parseIndex(s.Class)
		return s.Class != "" && !numeric
	})
	if indexed < 0 || named < 0 {
		return nil
	}
	a, b := samples[indexed], samples[named]
	return fmt.Errorf("indices and class names are mixed: %s has the label %s, and %s has %q", a.Path, a.Class, b.Path, b.Class)
}

func inferClasses(samples []Sample, declared []string) []string {
	spelling := map[string]string{} // "Cat" and "cat" are one class
	highest, indices, guessed := 0, true, true
	for _, s := range samples {
		if s.Class == "" {
			continue
		}
		if key := fold(s.Class); spelling[key] == "" {
			spelling[key] = s.Class
		}
		highest = max(highest, s.Label)
		indices = indices && s.origin == fromIndex
		guessed = guessed && s.origin == fromOwnFolder
	}
	names := slices.SortedFunc(maps.Values(spelling), compareNames)
	known := newMatcher(declared)
	switch {
	case len(names) == 0, len(names) == 1 && guessed: // a plain folder of images isn't a class
		return nil
	case len(declared) > 0 && !slices.ContainsFunc(names, func(name string) bool { return known.name(name).err != nil }):
		return declared
	case indices:
		return numberNames(highest + 1)
	}
	return names
}

// compareNames puts numbers first and by value, so that folders 0 to 10 get their own numbers as labels.
func compareNames(a, b string) int {
	rank := func(name string) int {
		if n, ok := parseIndex(name); ok {
			return n
		}
		return maxClasses
	}
	return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a, b))
}

func numberNames(count int) []string {
	names := make([]string, count)
	for i := range names {
		names[i] = strconv.Itoa(i)
	}
	return names
}
