// Package docs holds the manual. Its tests keep the links true and the manual short.
package docs

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	repository  = os.DirFS("..")
	link        = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	punctuation = regexp.MustCompile(`[^\pL\pN _-]`)
)

// pages returns the text of the files that match the patterns, by path.
func pages(t *testing.T, patterns ...string) map[string]string {
	texts := map[string]string{}
	for _, pattern := range patterns {
		names, _ := fs.Glob(repository, pattern)
		if len(names) == 0 {
			t.Fatalf("nothing matches %s", pattern)
		}
		for _, name := range names {
			text, err := fs.ReadFile(repository, name)
			if err != nil {
				t.Fatal(err)
			}
			texts[name] = string(text)
		}
	}
	return texts
}

// anchors returns the names by which links reach a page's headings.
func anchors(text string) []string {
	var names []string
	for _, match := range heading.FindAllStringSubmatch(text, -1) {
		words := punctuation.ReplaceAllString(strings.ToLower(match[1]), "")
		names = append(names, strings.ReplaceAll(words, " ", "-"))
	}
	return names
}

func TestLinksLeadSomewhere(t *testing.T) {
	texts := pages(t, "*.md", "docs/*.md", "docs/results/*.md", "examples/*.md")
	for name, text := range texts {
		for _, match := range link.FindAllStringSubmatch(text, -1) {
			target := name
			if match[1] != "" {
				target = path.Join(path.Dir(name), match[1])
			}
			_, err := fs.Stat(repository, target)
			if err != nil {
				t.Errorf("%s: %v", name, err)
			} else if anchor := match[2]; anchor != "" && !slices.Contains(anchors(texts[target]), anchor) {
				t.Errorf("%s: %s has no heading %q", name, target, anchor)
			}
		}
	}
}

func TestTheManualStaysShort(t *testing.T) {
	const limit = 11_000
	words := 0
	for _, text := range pages(t, "README.md", "docs/*.md", "examples/README.md") {
		words += len(strings.Fields(text))
	}
	if words >= limit {
		t.Errorf("the manual has %d words; keep it under %d, with measurements in docs/results", words, limit)
	}
}
