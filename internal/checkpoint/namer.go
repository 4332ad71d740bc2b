package checkpoint

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/vitshield/vitshield/nn"
)

// A namer applies a Layout.
type namer struct {
	prefixes               []string // the one to save with comes first
	saved, modern, decoder func(string) string
	unusedName, flatName   *regexp.Regexp
}

func (l Layout) namer() namer {
	s := l.scheme()
	const nothing = `^$`
	n := namer{
		prefixes: []string{s.prefix + ".", ""},
		saved:    compile(s.renames), modern: compile(s.modern), decoder: compile(decoderNames),
		unusedName: regexp.MustCompile(cmp.Or(s.unused, nothing)), flatName: regexp.MustCompile(cmp.Or(s.flat, nothing)),
	}
	if l.Bare {
		slices.Reverse(n.prefixes)
	}
	return n
}

func compile(renames []rename) func(string) string {
	patterns := make([]*regexp.Regexp, len(renames))
	for i, r := range renames {
		patterns[i] = regexp.MustCompile(r.pattern)
	}
	return func(name string) string {
		for i, pattern := range patterns {
			name = pattern.ReplaceAllString(name, renames[i].to)
		}
		return name
	}
}

// parts names the tensors that hold a parameter's rows, in equal shares.
type parts struct {
	names []string
	shape []int // of each
}

func (p parts) size() int {
	size := 1
	for _, n := range p.shape {
		size *= n
	}
	return size
}

// spellings returns the ways in which a file may hold a parameter. Save uses the first.
func (n namer) spellings(p *nn.Param) (all []parts) {
	saved := n.saved(p.Name())
	for _, name := range slices.Compact([]string{saved, n.decoder(saved), n.modern(saved)}) {
		for _, prefix := range n.prefixes {
			all = append(all, n.split(p, strings.Replace(name, "%", prefix, 1)))
		}
	}
	return all
}

// split expands the braces in a name.
func (n namer) split(p *nn.Param, name string) parts {
	before, rest, _ := strings.Cut(name, "{")
	choices, after, _ := strings.Cut(rest, "}")
	names := strings.Split(choices, ",")
	for i, choice := range names {
		names[i] = before + choice + after
	}
	shape := p.Shape()
	shape[0] /= len(names)
	for len(shape) > 1 && shape[0] == 1 && n.flatName.MatchString(p.Name()) {
		shape = shape[1:]
	}
	return parts{names, shape}
}

// unused reports whether a tensor is known to play no part in a model's output.
func (n namer) unused(name string) bool {
	for _, prefix := range n.prefixes {
		name = strings.TrimPrefix(name, prefix)
	}
	return n.unusedName.MatchString(name)
}
