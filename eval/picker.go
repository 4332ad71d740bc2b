package eval

import (
	"cmp"
	"fmt"
	"image"
	"path"
	"path/filepath"

	"github.com/vitshield/vitshield/attack"
	"github.com/vitshield/vitshield/dataset"
	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/internal/batch"
	"github.com/vitshield/vitshield/internal/copies"
	"github.com/vitshield/vitshield/internal/work"
	"github.com/vitshield/vitshield/nn"
)

// A picker takes images, and passes over any that looks like one that it has taken.
type picker struct {
	*run
	taken copies.Set
	bad   []error
}

// A candidate is a picture that has been decoded once.
type candidate struct {
	picture
	thumbnail copies.Print
}

func (p *picker) err() error { return cmp.Or(p.ctx.Err(), dataset.JoinErrors(p.bad)) }

// take removes images from the front of a list until it has n, decoding no more than it could need.
func (p *picker) take(from *[]Image, n int) (taken []picture) {
	for len(taken) < n && len(*from) > 0 && p.ctx.Err() == nil {
		round := upTo(*from, n-len(taken))
		*from = (*from)[len(round):]
		for c, err := range batch.Map(p.ctx, batch.Of(round), batch.Options{}, p.read) {
			switch {
			case err != nil:
				p.bad = append(p.bad, err)
			case p.taken.Add(c.thumbnail):
				p.copies++
			default:
				taken = append(taken, c.picture)
			}
			p.clock.aside("reading the images", len(taken), n)
		}
	}
	return taken
}

func (p *picker) read(_ *nn.Tape, source Image) (c candidate, err error) {
	if classes := len(p.Model.Info().Classes); source.Label >= classes {
		return c, fmt.Errorf("%s: the label %d is not one of the model's %d classes", source.Path, source.Label, classes)
	}
	c.path, c.label = source.Path, max(source.Label, -1)
	c.open = func() (image.Image, error) { return p.decode(source) }
	img, err := c.open()
	if err != nil {
		return c, err
	}
	c.thumbnail, err = copies.Of(img)
	if err != nil {
		return c, fmt.Errorf("%s: %w", source.Path, err)
	}
	size := img.Bounds().Size()
	c.key, c.area = keyOf(size, work.Digest(img)), size.X*size.Y
	return c, nil
}

// decode returns a user's image as a guard judges it: on white, and resized if that is where the attacks are made.
func (r *run) decode(source Image) (image.Image, error) {
	img, err := source.Open()
	if err != nil {
		return nil, err
	}
	img = detect.AsShown(img)
	if r.At != attack.AtInput {
		return img, nil
	}
	resized, err := r.Model.Info().Preprocess.Resize(img)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", source.Path, err)
	}
	return resized.Round(), nil
}

// shown returns a path for the results. An absolute one could name a user or a machine, so it keeps only the file's name,
// after that of its class.
func (r *run) shown(p picture) string {
	if !filepath.IsAbs(p.path) && !path.IsAbs(p.path) {
		return p.path
	}
	name := filepath.Base(p.path)
	if p.hasLabel() {
		return r.Model.Info().ClassName(p.label) + ": " + name
	}
	return name
}
