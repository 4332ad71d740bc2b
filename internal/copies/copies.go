// Package copies tells whether two images are one picture, saved again or resized. Every split of images uses it, since
// a picture on both sides makes whatever is measured look better than it is. Crops and mirror images get past it.
package copies

import (
	"image"
	"iter"
	"math"

	"github.com/vitshield/vitshield/pixels"
)

const (
	side = 16
	// tolerance is the largest root-mean-square difference between the prints of copies, in levels of 255.
	tolerance = 2
)

// A Print is an image's thumbnail, in RGB.
type Print [side * side * 3]uint8

// Of returns an image's print.
func Of(img image.Image) (p Print, err error) {
	small, err := pixels.Preprocess{Width: side, Height: side, Filter: pixels.Bilinear}.Apply(img)
	if err != nil {
		return p, err
	}
	for i, value := range small.Pix {
		p[i] = uint8(min(max(value, 0), 1)*255 + 0.5)
	}
	return p, nil
}

func (p *Print) alike(q *Print) bool {
	left := tolerance * tolerance * len(p)
	for i := 0; i < len(p) && left >= 0; i++ {
		difference := int(p[i]) - int(q[i])
		left -= difference * difference
	}
	return left >= 0
}

// A Set holds prints, and finds the copies of one without looking at most of the others. The zero value is empty.
type Set struct {
	prints []Print
	cells  map[cell][]int
}

// Add adds a print unless it is a copy of one that the set holds.
func (s *Set) Add(p Print) (isCopy bool) {
	for range s.copiesOf(&p) {
		return true
	}
	s.insert(p)
	return false
}

// Groups returns, for each print, the index of the first that a chain of copies links it to.
func Groups(prints []Print) []int {
	first := make([]int, len(prints))
	root := func(i int) int {
		for first[i] != i {
			first[i] = first[first[i]]
			i = first[i]
		}
		return i
	}
	var set Set
	var inSet []int // the index of each of the set's prints
	for i := range prints {
		first[i] = i
		repeated := false
		for found := range set.copiesOf(&prints[i]) {
			a, b := root(i), root(inSet[found])
			first[max(a, b)] = min(a, b)
			repeated = repeated || set.prints[found] == prints[i]
		}
		if !repeated {
			set.insert(prints[i])
			inSet = append(inSet, i)
		}
	}
	for i := range first {
		first[i] = root(i)
	}
	return first
}

// A cell is a box in the space of a print's contrasts.
type cell [contrasts]int

const (
	contrasts = 5
	// cellWidth leaves a copy's contrast in one of two cells.
	cellWidth = 2*tolerance + 0.01
)

// place returns the means of a print under five patterns of signs, in cells. The means of copies differ by no more
// than the tolerance.
func (p *Print) place() (at [contrasts]float64) {
	for i, value := range p {
		left, top := i/3%side < side/2, i/3/side < side/2
		for c, plus := range [contrasts]bool{true, left, top, left == top, i%3 == 0} {
			if plus {
				at[c] += float64(value)
			} else {
				at[c] -= float64(value)
			}
		}
	}
	for c := range at {
		at[c] /= float64(len(p)) * cellWidth
	}
	return at
}

func (s *Set) insert(p Print) {
	var home cell
	for c, at := range p.place() {
		home[c] = int(math.Floor(at))
	}
	if s.cells == nil {
		s.cells = map[cell][]int{}
	}
	s.cells[home] = append(s.cells[home], len(s.prints))
	s.prints = append(s.prints, p)
}

// copiesOf yields the indices of the set's prints that are like p.
func (s *Set) copiesOf(p *Print) iter.Seq[int] {
	return func(yield func(int) bool) {
		place := p.place()
		for corner := range 1 << contrasts {
			var near cell
			for c, at := range place {
				near[c] = int(math.Floor(at-0.5)) + corner>>c&1
			}
			for _, i := range s.cells[near] {
				if p.alike(&s.prints[i]) && !yield(i) {
					return
				}
			}
		}
	}
}
