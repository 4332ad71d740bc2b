package checkpoint

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/weights"
)

// A source is an nn.Source over a file and its adapter.
type source struct {
	stored  map[string]share // by parameter
	adapted map[string][]change
}

// A share is where a parameter's values lie.
type share struct {
	parts
	files []*weights.Checkpoint // of each part; nil if it is missing
}

func newSource(ps *nn.Params, file *weights.Checkpoint, a *adapter, l Layout) (*source, error) {
	src, namer := &source{map[string]share{}, map[string][]change{}}, l.namer()
	base := newClaims(file.Names())
	var missing []string
	for _, p := range ps.All() {
		spellings := namer.spellings(p)
		stored := base.take(file, spellings)
		a.replace(stored, spellings)
		for i, name := range stored.names {
			if stored.files[i] == nil {
				missing = append(missing, name)
			}
		}
		changes, err := a.changes(spellings)
		if err != nil {
			return nil, err
		}
		src.stored[p.Name()], src.adapted[p.Name()] = stored, changes
	}
	if len(missing) > 0 {
		return nil, fmt.Errorf("%s: tensors that %s calls for are missing: %s", weights.FileName, ConfigFile, firstFew(missing))
	}
	if err := base.checkAllTaken(weights.FileName, namer); err != nil {
		return nil, err
	}
	return src, a.left.checkAllTaken(weights.AdapterName, namer)
}

// claims holds the tensors of a file that no parameter has taken yet, from the names that a layout gives them to the
// file's own.
type claims map[string]string

func newClaims(names []string) claims {
	c := claims{}
	for _, name := range names {
		c[name] = name
	}
	return c
}

// take claims the first spelling of which the file holds any part.
func (c claims) take(file *weights.Checkpoint, spellings []parts) share {
	held := func(p parts) bool {
		return slices.ContainsFunc(p.names, func(name string) bool { return c[name] != "" })
	}
	found := spellings[max(0, slices.IndexFunc(spellings, held))]
	s := share{parts{slices.Clone(found.names), found.shape}, make([]*weights.Checkpoint, len(found.names))}
	c.fill(s, file, found)
	return s
}

// fill points a share at the parts of a spelling that the file holds.
func (c claims) fill(s share, file *weights.Checkpoint, spelling parts) {
	for i, name := range spelling.names {
		if own := c.takeOne(name); own != "" {
			s.names[i], s.files[i] = own, file
		}
	}
}

// takeOne returns the file's name for a tensor, or "" if it has none.
func (c claims) takeOne(name string) string {
	defer delete(c, name)
	return c[name]
}

func (c claims) checkAllTaken(fileName string, n namer) error {
	left := slices.DeleteFunc(slices.Sorted(maps.Keys(c)), n.unused)
	if len(left) > 0 {
		return fmt.Errorf("%s: tensors that %s doesn't explain: %s", fileName, ConfigFile, firstFew(left))
	}
	return nil
}

func firstFew(names []string) string {
	const few = 3
	if len(names) <= few {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:few], ", "), len(names)-few)
}

func (s *source) Check(name string, _ []int) error {
	p := s.stored[name]
	for i, stored := range p.names {
		if shape, _ := p.files[i].Shape(stored); !slices.Equal(shape, p.shape) {
			return fmt.Errorf("tensor %s has the shape %v, but %s calls for %v", stored, shape, ConfigFile, p.shape)
		}
	}
	return nil
}

func (s *source) Read(name string, offset int, dst []float32) error {
	if err := s.stored[name].read(offset, dst); err != nil {
		return err
	}
	for _, c := range s.adapted[name] {
		if err := c.apply(offset, dst); err != nil {
			return err
		}
	}
	return nil
}

func (p share) read(offset int, dst []float32) error {
	for size := p.size(); len(dst) > 0; {
		n := min(len(dst), size-offset%size)
		if err := p.files[offset/size].Read(p.names[offset/size], offset%size, dst[:n]); err != nil {
			return err
		}
		offset, dst = offset+n, dst[n:]
	}
	return nil
}
