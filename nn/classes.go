package nn

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Logits applies a model's last layer to features of shape [B, features]. Without a weight it returns the features.
//
// A layer with one output z gives the two logits z and 0, whose softmax is the sigmoid of z. Attacks and guards so see
// two classes, which ClassesOf names.
func (t *Tape) Logits(features Tensor, head Linear) Tensor {
	if head.Weight == nil {
		return features
	}
	logits := t.Linear(features, head)
	if logits.Dim(1) > 1 {
		return logits
	}
	return t.Concat(1, logits, t.Zeros(logits.Dim(0), 1))
}

// ClassesOf returns the Info.Classes of a model that ends in Logits, given the names of its last layer's outputs.
func ClassesOf(outputs []string) []string {
	if len(outputs) != 1 {
		return outputs
	}
	return []string{outputs[0], "not " + Info{Classes: outputs}.ClassName(0)}
}

// ClassName returns the name of a class, or its number if it has none.
func (i Info) ClassName(label int) string {
	if label < 0 || label >= len(i.Classes) || i.Classes[label] == "" {
		return strconv.Itoa(label)
	}
	return i.Classes[label]
}

// Class finds a class by its name or its number. A name may be in any case, and may be one of those that a class lists
// between commas, as ImageNet's "chain saw, chainsaw" does. Text that could mean two classes is an error; "#3" can
// only mean the number 3.
func (i Info) Class(nameOrNumber string) (int, error) {
	if len(i.Classes) == 0 {
		return -1, ErrHeadless
	}
	text := strings.TrimSpace(nameOrNumber)
	found := i.named(text)
	digits, forced := strings.CutPrefix(text, "#")
	number, err := strconv.Atoi(digits)
	if err == nil && number >= 0 && number < len(i.Classes) {
		if forced {
			return number, nil
		}
		if !slices.Contains(found, number) {
			found = append(found, number)
		}
	}
	switch len(found) {
	case 0:
		return -1, i.noClass(text)
	case 1:
		return found[0], nil
	}
	return -1, fmt.Errorf("%q could mean %s: give the number, with its #", text, i.list(found, " or "))
}

// named returns the classes that bear a name, by the strictest reading that finds any.
func (i Info) named(text string) []int {
	same := func(name string) bool { return strings.EqualFold(strings.TrimSpace(name), text) }
	for _, matches := range []func(string) bool{
		func(name string) bool { return name == text },
		same,
	} {
		found := i.where(matches)
		if len(found) > 0 {
			return found
		}
	}
	return i.where(func(name string) bool { return slices.ContainsFunc(strings.Split(name, ","), same) })
}

func (i Info) where(matches func(name string) bool) (labels []int) {
	for label, name := range i.Classes {
		if name != "" && matches(name) {
			labels = append(labels, label)
		}
	}
	return labels
}

// maxListed is the number of classes that an error names.
const maxListed = 8

func (i Info) noClass(text string) error {
	problem := fmt.Sprintf("the model has no class %q among its %d, which count from 0", text, len(i.Classes))
	hints := i.where(func(name string) bool {
		return len(i.Classes) <= maxListed || strings.Contains(strings.ToLower(name), strings.ToLower(text))
	})
	if len(hints) == 0 {
		return errors.New(problem)
	}
	return fmt.Errorf("%s; it has %s", problem, i.list(hints, ", "))
}

func (i Info) list(labels []int, separator string) string {
	var names []string
	for _, label := range labels[:min(len(labels), maxListed)] {
		names = append(names, fmt.Sprintf("#%d %q", label, i.ClassName(label)))
	}
	return strings.Join(names, separator)
}
