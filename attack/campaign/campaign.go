// Package campaign attacks many images, and writes the results to a folder with a labels.csv of their true labels.
package campaign

import (
	"bytes"
	"context"
	"image"
	"iter"
	"sync"

	"github.com/vitshield/vitshield/attack"
	"github.com/vitshield/vitshield/attack/adaptive"
	"github.com/vitshield/vitshield/dataset"
	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/internal/batch"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/pixels"
)

// Options say what a campaign does to each image.
type Options struct {
	Attack attack.Attack
	Model  nn.Model
	At     attack.At
	// Guard, if set, is sent each result up to Tries times: see [adaptive.Evade].
	Guard *detect.Guard
	Tries int
	// Seed, if set, makes each image's draws follow from its name.
	Seed *uint64
}

// A Record is what came of one image, judged on the file that was written.
type Record struct {
	Path             string            `json:"path"`
	Out              string            `json:"out"`
	Label            int               `json:"label"`
	CleanLabel       int               `json:"clean_label"`
	AdversarialLabel int               `json:"adversarial_label"`
	Success          bool              `json:"success"`
	AlreadyWrong     bool              `json:"already_wrong"`
	LInf             float64           `json:"linf"`
	L2               float64           `json:"l2"`
	Steps            int               `json:"steps"`
	Cosine           *float64          `json:"cosine,omitempty"`
	Evasion          *adaptive.Evasion `json:"evasion,omitempty"`

	input     string // the base name
	file      []byte
	extension string
}

// A Campaign fills one folder. Call [Campaign.Run], or else Attack and Add for each image, and then Close.
type Campaign struct {
	// Tally counts the records that have been added.
	Tally Tally

	options  Options
	folder   folder
	oneHeavy sync.Mutex
}

// Open returns a campaign that writes to a folder, which [Check] must accept. The folder appears with its first image.
func Open(path string, o Options) (*Campaign, error) {
	return &Campaign{options: o, folder: folder{path: path}}, Check(path)
}

// Run attacks and adds images on every core, and yields the records in input order. It goes on after an image's error.
func (c *Campaign) Run(ctx context.Context, samples iter.Seq2[dataset.Sample, error]) iter.Seq2[Record, error] {
	job := func(t *nn.Tape, s dataset.Sample) (Record, error) {
		img, err := s.Open()
		if err != nil {
			return Record{Path: s.Path}, err
		}
		return c.Attack(t, s, img)
	}
	return func(yield func(Record, error) bool) {
		for r, err := range batch.Map(ctx, samples, batch.Options{}, job) {
			if err == nil {
				err = c.Add(&r)
			}
			if !yield(r, err) {
				return
			}
		}
	}
}

// Attack attacks a sample's image, and writes nothing. It is safe for concurrent use, with a tape for each goroutine.
func (c *Campaign) Attack(t *nn.Tape, s dataset.Sample, img image.Image) (Record, error) {
	o, record := c.options, Record{Path: s.Path, input: s.Name}
	if err := pixels.Validate(img); err != nil {
		return record, err
	}
	if size := img.Bounds().Size(); o.At.Heavy(size.X * size.Y) {
		c.oneHeavy.Lock()
		defer c.oneHeavy.Unlock()
		t = nn.NewTape(t.Context())
	}
	var seed *nn.Seed
	if o.Seed != nil {
		seed = new(nn.SeedFor(*o.Seed, s.Name))
		t.Seed(*seed)
	}
	r, err := attack.Run(t, o.Attack, o.Model, img, s.Label, o.At)
	if err != nil {
		return record, err
	}
	record.Label, record.CleanLabel, record.AdversarialLabel = r.Label, r.CleanLabel, r.AdversarialLabel
	record.Success, record.AlreadyWrong = r.Success, r.AlreadyWrong
	record.LInf, record.L2, record.Steps, record.Cosine = r.LInf, r.L2, r.Steps, r.Cosine
	if o.Guard != nil {
		e, err := adaptive.Evade(t.Context(), o.Guard, r.Image, r.Label, adaptive.EvadeOptions{Tries: o.Tries, Seed: seed})
		if err != nil {
			return record, err
		}
		record.Evasion = &e
	}
	if r.JPEG != nil {
		record.file, record.extension = r.JPEG, ".jpg"
		return record, nil
	}
	var file bytes.Buffer
	err = pixels.EncodePNG(&file, r.Image)
	record.file, record.extension = file.Bytes(), ".png"
	return record, err
}

// Add writes the image of a record from Attack, and sets its Out. Call it on one goroutine.
func (c *Campaign) Add(r *Record) (err error) {
	r.Out, err = c.folder.add(r.input, r.extension, r.file, r.Label)
	r.file = nil
	if err == nil {
		c.Tally.add(*r)
	}
	return err
}

// Close flushes the table of labels.
func (c *Campaign) Close() error { return c.folder.close() }
