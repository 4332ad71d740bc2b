package main

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	"sync"

	"github.com/spf13/cobra"

	"github.com/vitshield/vitshield/attack"
	"github.com/vitshield/vitshield/attack/adaptive"
	"github.com/vitshield/vitshield/dataset"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/pixels"
)

type attacked struct {
	Path             string   `json:"path"`
	Out              string   `json:"out"`
	Label            int      `json:"label"`
	CleanLabel       int      `json:"clean_label"`
	AdversarialLabel int      `json:"adversarial_label"`
	Success          bool     `json:"success"`
	AlreadyWrong     bool     `json:"already_wrong"`
	LInf             float64  `json:"linf"`
	L2               float64  `json:"l2"`
	Steps            int      `json:"steps"`
	Cosine           *float64 `json:"cosine,omitempty"`

	Evasion *adaptive.Evasion `json:"evasion,omitempty"`

	name, answer string // the input's base name, and the name of the adversarial label
	png          []byte
}

const attackedHeader = "RESULT         LABEL  ANSWER NOW                       LINF        L2  OUT"

func (r attacked) row() string {
	outcome, cosine := "failed", ""
	if r.AlreadyWrong {
		outcome = "already wrong"
	} else if r.Success {
		outcome = "fooled"
	}
	if r.Cosine != nil {
		cosine = fmt.Sprintf("  (cosine %.3f)", *r.Cosine)
	}
	return fmt.Sprintf("%-13s  %5d  %-28s  %3.0f/255  %8.3f  %s%s",
		outcome, r.Label, fmt.Sprint(r.AdversarialLabel, " ", shortName(r.answer)), 255*r.LInf, r.L2, plain(r.Out), cosine+describeEvasion(r))
}

func (a *app) attackCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "attack --out DIR PATH...",
		Short: "Write adversarial PNG files, with a labels.csv of the true labels",
		Long: `Write adversarial PNG files, with a labels.csv of the true labels.

Success and norms are measured on the written file. Without true labels, the model's own answer is the label.
The method adaptive attacks the guard too, and then counts the tries that an image needs to get past it.
A flag that the method has no use for is an error.`,
		Example: `  vitshield attack --method pgd --eps 8/255 --out adversarial/ photos/
  vitshield attack --method adaptive --eps 2/255 --out evading/ photos/
  vitshield attack --method patch-fool --stop-early --out patched/ photo.jpg
  vitshield attack --method mifgsm --surrogate timm/resnet18.a1_in1k --out transferred/ photos/`,
		Args: needPaths,
	}
	flags := a.adaptiveFlags(cmd)
	out := outFlag(cmd, "the `folder` to write, which must hold no images yet")
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		ctx := cmd.Context()
		if err := errors.Join(flags.parse(), checkAttackFolder(*out, paths)); err != nil {
			return err
		}
		model, method, err := flags.open(ctx)
		if err != nil {
			return err
		}
		folder, info := attackFolder{path: *out}, model.Info()
		var oneLarge sync.Mutex
		var fooled, right, wrong int
		err = eachImage(ctx, a, paths, imageJob[attacked]{
			verb: "attacking", header: attackedHeader,
			walk: dataset.Options{Labels: true, Classes: info.Classes},
			answer: func(t *nn.Tape, s dataset.Sample, img image.Image) (attacked, error) {
				if size := img.Bounds().Size(); flags.at == attack.AtFile && size.X*size.Y > largeFilePixels {
					oneLarge.Lock()
					defer oneLarge.Unlock()
					t = a.resetTape(ctx, new(nn.Tape), s.Name)
				}
				r, err := attack.Run(t, method, model, img, s.Label, flags.at)
				if err != nil {
					return attacked{}, err
				}
				evasion, err := flags.evade(ctx, s.Name, r)
				if err != nil {
					return attacked{}, err
				}
				var png bytes.Buffer
				err = pixels.EncodePNG(&png, r.Image)
				return attacked{
					Path: s.Path, Label: r.Label, CleanLabel: r.CleanLabel, AdversarialLabel: r.AdversarialLabel,
					Success: r.Success, AlreadyWrong: r.AlreadyWrong, LInf: r.LInf, L2: r.L2, Steps: r.Steps, Cosine: r.Cosine, Evasion: evasion,
					name: s.Name, answer: info.ClassName(r.AdversarialLabel), png: png.Bytes(),
				}, err
			},
			finish: func(r *attacked) (err error) {
				switch r.Out, err = folder.add(r.name, r.png, r.Label); {
				case err != nil:
				case r.AlreadyWrong:
					wrong++
				case r.Success:
					fooled++
					fallthrough
				default:
					right++
					flags.count(r)
				}
				return err
			},
		})
		if right+wrong > 0 {
			a.note("fooled the model on %d of the %d images that it got right; it was already wrong on %d", fooled, right, wrong)
			flags.summarise()
		}
		return errors.Join(err, folder.close())
	}
	return cmd
}

// Larger files are attacked one at a time, each on a tape of its own, so that memory doesn't grow with the number of cores.
const largeFilePixels = 2_000_000
