package jpeg

import (
	"cmp"
	"context"
	"slices"

	"github.com/vitshield/vitshield/internal/par"
	"github.com/vitshield/vitshield/internal/scanline"
)

const (
	maxThreads     = 8       // more would only wait for the Huffman codes
	parallelPixels = 1 << 16 // below this, waking a second thread costs more than it saves
	bandPixels     = 1 << 14 // enough work to be worth a task
	leastBands     = 32      // where there are rows enough, so that the rings stay a small part of the image
)

// A pipeline takes bands of rows through its stages: groups of scans, then the inverse DCT, then colour. In one turn every
// stage works on a band of its own, so all can run at once.
type pipeline struct {
	*File
	team   par.Team
	groups [][]*scan
	band   int // rows of units
	seats  []seat
	tasks  []func(seat int) error
	errs   []error
}

func (f *File) plan() *pipeline {
	p := &pipeline{File: f, team: par.Team{Limit: maxThreads}}
	if f.Width < parallelPixels/f.Height {
		p.team.Limit = 1
	}
	threads := p.team.Size()
	p.band = max(1, bandPixels/(f.Width*8*f.tall))
	if len(f.scans) == 1 && f.scans[0].intervals() > 1 {
		p.band = max(p.band, min(threads, f.down/leastBands))
	}
	p.band = min(p.band, f.down)
	p.groups = groupScans(f.scans, min(2*threads-1, 1+f.down/p.band/4))
	return p
}

// groupScans cuts the scans into at most n runs with about as many bytes.
func groupScans(scans []*scan, n int) (groups [][]*scan) {
	var total, before int64
	for _, s := range scans {
		total += int64(s.size)
	}
	last := int64(-1)
	for _, s := range scans {
		if share := (before + int64(s.size)/2) * int64(n) / (total + 1); share != last {
			groups = append(groups, nil)
			last = share
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], s)
		before += int64(s.size)
	}
	return groups
}

// ringBlocks returns the blocks in a component's rings of coefficients and of samples. Colour runs a row behind the band
// before the one being transformed, and looks at a row on either side.
func (p *pipeline) ringBlocks(c *component) (coefficients, samples int) {
	row := c.tall * c.stride
	return row * min((len(p.groups)+1)*p.band, p.down), row * min(2*p.band+2, p.down)
}

// WorkingBytes returns the memory that Decode takes.
func (f *File) WorkingBytes() int64 {
	p := f.plan()
	total := int64(p.team.Size()) * int64(f.seatBytes())
	for i := range f.components {
		coefficients, samples := p.ringBlocks(&f.components[i])
		total += (128+8)*int64(coefficients) + 64*int64(samples)
	}
	for _, s := range f.scans {
		total += 4*int64(s.intervals()) + 2*int64(len(s.parts))*mostTableBytes
	}
	return total
}

// Decode calls put with every row, a few at a time from row top down, at four bytes a pixel. The calls come in any order
// and from several threads. Decode overwrites the data that Parse was given, so it works once.
func (f *File) Decode(ctx context.Context, put func(top int, rows []byte)) error {
	data := slices.Grow(f.data, Padding)
	for _, s := range f.scans {
		if err := s.prepare(ctx, data); err != nil {
			return err
		}
	}
	p := f.plan()
	p.allocate()
	for turn := 0; (turn-len(p.groups)-1)*p.band <= f.down; turn++ {
		p.tasks = p.tasks[:0]
		for i, group := range p.groups {
			p.addScanTasks(ctx, group, (turn-i)*p.band)
		}
		top := (turn - len(p.groups)) * p.band
		for row := max(top, 0); row < min(top+p.band, f.down); row++ {
			p.tasks = append(p.tasks, func(int) error { return f.transform(row) })
		}
		for row := max(top-p.band-1, 0); row < min(top-1, f.down); row++ {
			p.tasks = append(p.tasks, func(seat int) error {
				put(8*f.tall*row, f.colour(&p.seats[seat], row))
				return nil
			})
		}
		if err := p.runTasks(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (p *pipeline) allocate() {
	p.seats = make([]seat, p.team.Size())
	for i := range p.components {
		c := &p.components[i]
		coefficients, samples := p.ringBlocks(c)
		c.blocks = make([]scanline.Block, coefficients)
		c.samples = make([]byte, 64*samples)
		c.nonzero = make([]uint64, coefficients)
	}
}

// addScanTasks adds the decoding of the band from row top. A lone scan is shared out where it restarts with a row.
func (p *pipeline) addScanTasks(ctx context.Context, group []*scan, top int) {
	bottom := min(top+p.band, p.down)
	if top < 0 || top >= bottom {
		return
	}
	from := top
	for to := top + 1; to <= bottom; to++ {
		if to == bottom || len(group) == 1 && group[0].startsAfresh(to) {
			p.tasks = append(p.tasks, scanTask(ctx, group, from, to, to == bottom))
			from = to
		}
	}
}

// scanTask works on copies of the cursors, and the band's last task leaves its own for the next band.
func scanTask(ctx context.Context, group []*scan, from, to int, isLast bool) func(int) error {
	cursors := make([]cursor, len(group))
	for i, s := range group {
		cursors[i] = s.cursor
	}
	return func(int) error {
		for i, s := range group {
			c := cursors[i]
			if err := cmp.Or(s.decodeRows(&c, from, to), ctx.Err()); err != nil {
				return err
			}
			if isLast {
				s.cursor = c
			}
		}
		return nil
	}
}

func (p *pipeline) runTasks(ctx context.Context) error {
	p.errs = slices.Grow(p.errs[:0], len(p.tasks))[:len(p.tasks)]
	p.team.Do(len(p.tasks), p)
	return cmp.Or(ctx.Err(), cmp.Or(p.errs...))
}

// Run implements par.Job.
func (p *pipeline) Run(seat, task int) { p.errs[task] = p.tasks[task](seat) }

// transform turns a row of units from coefficients into samples, and clears its blocks for their next use.
func (f *File) transform(row int) error {
	for i := range f.components {
		c := &f.components[i]
		for y := row * c.tall; y < (row+1)*c.tall; y++ {
			at := c.blockAt(0, y)
			shown := c.blocks[at:][:ceilDiv(c.width, 8)]
			if 8*y < c.height && !scanline.InverseDCT(c.samplesFrom(8*y), 8*c.stride, shown, c.steps) {
				return ambiguous("its coefficients overflow")
			}
			clear(c.blocks[at:][:c.stride])
			clear(c.nonzero[at:][:c.stride])
		}
	}
	return nil
}
