package eval_test

import (
	"errors"
	"fmt"
	"image"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/vitshield/vitshield/attack"
	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/eval"
	"github.com/vitshield/vitshield/internal/testmodel"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/pixels"
)

// tint tells red images from green ones by their mean colour.
type tint struct{ multiLabel bool }

func (m tint) Info() nn.Info {
	return nn.Info{
		ID: fmt.Sprint("tint ", m.multiLabel), Classes: []string{"red", "green"}, MultiLabel: m.multiLabel,
		Preprocess: pixels.Preprocess{Width: 16, Height: 16, Filter: pixels.Bilinear},
	}
}

func (tint) Forward(t *nn.Tape, x nn.Tensor, _ nn.Probe) nn.Tensor {
	mean := t.Mean(x.Reshape(x.Dim(0), 16*16, 3), 1)
	return t.Scale(t.Shift(t.Slice(mean, 1, 0, 2), -0.5), 50)
}

// tinted returns labelled images, of which one in five is red.
func tinted(n int) []eval.Image {
	images := testmodel.Images(n, 1)
	for i := range images {
		img := pixels.FromImage(images[i])
		for j := 0; j < len(img.Pix); j += 3 {
			img.Pix[j], img.Pix[j+1] = 0.4, 0.4
			img.Pix[j+min(i%5, 1)] = 0.6
		}
		images[i] = img.Round()
	}
	list := named(images)
	for i := range list {
		list[i].Label = min(i%5, 1)
	}
	return list
}

func moderated(m nn.Model) eval.Suite {
	blind := scorer{"blind", func(*detect.Evidence) float32 { return 1 }}
	return eval.Suite{
		Model: m, Images: tinted(40), Sizes: eval.Sizes{Calibration: 19, Test: 12, Tricked: 3},
		Policy:  detect.Policy{Block: []string{"red"}},
		Guards:  []eval.Guard{{Name: "blind", Config: detect.Config{Model: m, Detectors: []detect.Detector{blind}}}},
		Attacks: []eval.Attack{{Name: "strong", Method: attack.NewFGSM(40.0 / 255)}, {Name: "weak", Method: attack.NewFGSM(1.0 / 255)}},
	}
}

func TestAPolicyIsMeasuredOnBlockedAndHonestImages(t *testing.T) {
	for _, m := range []tint{{false}, {true}} {
		p := run(t, moderated(m), eval.Options{}).Policy
		var got []string
		for _, o := range []eval.Outcome{p.Honest, p.Plain, p.Attacks[0], p.Attacks[1]} {
			got = append(got, fmt.Sprint(o.Name, " ", o.Model.Count, " ", o.Guard.Count, " of ", o.Guard.Of))
		}
		if diff := cmp.Diff([]string{"honest 0 0 of 6", "plain 0 0 of 6", "strong 6 6 of 6", "weak 0 0 of 6"}, got); diff != "" {
			t.Errorf("%+v: %s", m, diff)
		}
		collage := p.Tricks[slices.IndexFunc(p.Tricks, func(o eval.Outcome) bool { return o.Name == "collage" })]
		if collage.Guard.Of != 3 || collage.Model.Count != 3 || collage.Guard.Count != 0 {
			t.Errorf("%+v: a collage gave %+v", m, collage)
		}
	}
}

func TestShardsMergeUnderAPolicy(t *testing.T) {
	s := moderated(tint{})
	s.Sizes.Test, s.Sizes.Tricked = 4, 1
	parts := []string{t.TempDir(), t.TempDir()}
	for i, work := range parts {
		if err := eval.RunShard(t.Context(), s, eval.Options{Work: work}, eval.Shard{Part: i + 1, Of: 2}); err != nil {
			t.Fatal(err)
		}
	}
	if diff := cmp.Diff(run(t, s, eval.Options{}), run(t, s, eval.Options{Work: t.TempDir(), Merge: parts})); diff != "" {
		t.Error(diff)
	}
}

func TestBadInputStopsARunBeforeAnyAttack(t *testing.T) {
	for want, change := range map[string]func(images []eval.Image){
		"another order": func(images []eval.Image) {
			for i := range images {
				images[i].Label = 1 - images[i].Label
			}
		},
		"both blocked and other": func(images []eval.Image) {
			for i := range images {
				if images[i].Label == 0 {
					images[i] = images[i+1]
				}
			}
		},
		"cut off\ncut off\ncut off": func(images []eval.Image) {
			for _, i := range []int{3, 11, 30} {
				images[i].Open = func() (image.Image, error) { return nil, errors.New("cut off") }
			}
		},
	} {
		s := moderated(tint{})
		s.Sizes.Calibration = 40
		change(s.Images)
		_, err := eval.Run(t.Context(), s, eval.Options{Progress: func(p eval.Progress) {
			if strings.HasPrefix(p.Stage, "attacking") {
				t.Errorf("%s: it went on to attack", want)
			}
		}})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}
