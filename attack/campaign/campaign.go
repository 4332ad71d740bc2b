// Package campaign attacks many images, and writes the results to a folder with a labels.csv of their true labels.
// A campaign that was stopped goes on where it was: open the same folder with the same options.
package campaign

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"image"
	"iter"
	"path/filepath"
	"sync"

	"github.com/vitshield/vitshield/attack"
	"github.com/vitshield/vitshield/attack/adaptive"
	"github.com/vitshield/vitshield/dataset"
	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/internal/batch"
	"github.com/vitshield/vitshield/internal/setting"
	"github.com/vitshield/vitshield/internal/work"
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

	input           string // see entry.Input
	stem, extension string
	file            []byte // nil if an earlier run wrote it
}

// ErrOutput means that the folder can't take more images, as when the disk is full. Nothing can be added after it.
var ErrOutput = errors.New("stopped, since the folder can't be written; the same command will go on from here")

// A Campaign fills one folder. Call [Campaign.Run], or else Attack and Add for each image, and then Close.
type Campaign struct {
	// Tally counts the records that have been added.
	Tally Tally
	// Kept counts the images that an earlier run had finished.
	Kept int

	options  Options
	folder   folder
	broken   error
	oneHeavy sync.Mutex

	earlierLock sync.Mutex
	earlier     map[string][]Record // what an earlier run made of each input
}

// Open makes a folder, which [Check] must accept. It may hold the images of a campaign with the same options, which
// are then not made again. No image is ever replaced.
func Open(path string, o Options) (*Campaign, error) {
	if o.Attack == nil || o.Model == nil {
		return nil, errors.New("a campaign needs an attack and a model")
	}
	c := &Campaign{options: o, folder: folder{path: path}, earlier: map[string][]Record{}}
	done, err := c.folder.open(o.identity())
	if err != nil {
		return nil, err
	}
	c.Kept = len(done)
	for _, e := range done {
		c.earlier[e.Input] = append(c.earlier[e.Input], e.Record)
	}
	return c, nil
}

// identity returns a digest of the options, or nothing if the attack or the model has no name.
func (o Options) identity() string {
	method, model := attack.Identity(o.Attack), setting.ModelIdentity(o.Model)
	if method == "" || model == "" {
		return ""
	}
	digest := sha256.New()
	fmt.Fprintf(digest, "%q %q %v %s", method, model, o.At, jsonLine(o.Seed))
	if o.Guard != nil {
		fmt.Fprintln(digest, o.Tries, o.Guard.FPR(), o.Guard.Screen().Labels(), o.Guard.Screen().At())
		if o.Guard.Calibration().Write(digest) != nil {
			return ""
		}
	}
	return fmt.Sprintf("%x", digest.Sum(nil))
}

// recall returns an earlier run's record of an input, once.
func (c *Campaign) recall(input string) (r Record, found bool) {
	c.earlierLock.Lock()
	defer c.earlierLock.Unlock()
	records := c.earlier[input]
	if len(records) == 0 {
		return r, false
	}
	c.earlier[input] = records[1:]
	return records[0], true
}

// Run attacks and adds images on every core, and yields the records in input order. It goes on after any error but
// [ErrOutput].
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
			if !yield(r, err) || errors.Is(err, ErrOutput) {
				return
			}
		}
	}
}

// Attack attacks a sample's image, and writes nothing. It is safe for concurrent use, with a tape for each goroutine.
func (c *Campaign) Attack(t *nn.Tape, s dataset.Sample, img image.Image) (Record, error) {
	o, record := c.options, Record{Path: s.Path, stem: s.Stem()}
	if err := pixels.Validate(img); err != nil {
		return record, err
	}
	record.input = fmt.Sprintf("%.16x", sha256.Sum256(fmt.Appendln(nil, work.Digest(img), img.Bounds().Size(), s.Label, s.Name)))
	if earlier, found := c.recall(record.input); found {
		earlier.Path = s.Path
		return earlier, nil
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
func (c *Campaign) Add(r *Record) error {
	if r.file != nil && c.broken == nil {
		r.Out = c.folder.freeName(r.stem, r.extension)
		e := entry{r.input, *r}
		e.Record.Path = ""
		if err := c.folder.add(e, r.file); err != nil {
			c.broken = fmt.Errorf("%w: %w", ErrOutput, err)
		}
	}
	if c.broken != nil {
		return c.broken
	}
	r.Out, r.file = filepath.Join(c.folder.path, r.Out), nil
	c.Tally.add(*r)
	return nil
}

// Close lets another campaign open the folder.
func (c *Campaign) Close() error { return c.folder.close() }
