// Shield puts NeuroShield on a host's own model, from a local checkpoint. It fits the shield on the first run, and reads it after that.
//
//	go run ./examples/shield my-model/ my.shield clean-photos/ photo.jpg
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"log"
	"os"

	"github.com/vitshield/vitshield/attack"
	"github.com/vitshield/vitshield/dataset"
	"github.com/vitshield/vitshield/neuroshield"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/pixels"
	"github.com/vitshield/vitshield/vit"
)

// The default options choose the strongest shield that costs little clean accuracy, on images that they hold out.
var options = neuroshield.DefaultOptions()

func main() {
	log.SetFlags(0)
	if len(os.Args) != 5 {
		log.Fatal("usage: shield MODEL_FOLDER SHIELD_FILE CLEAN_FOLDER IMAGE")
	}
	if err := run(context.Background(), os.Stdout, os.Args[1], os.Args[2], os.Args[3], os.Args[4]); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, w io.Writer, checkpoint, shieldFile, cleanFolder, imageFile string) error {
	img, err := pixels.Open(imageFile)
	if err != nil {
		return err
	}
	// Any nn.Model will do, if its Forward passes the four sites through Probe.Tap.
	model, err := vit.Load(ctx, os.DirFS(checkpoint), nn.LoadOptions{})
	if err != nil {
		return err
	}
	shield, err := neuroshield.Open(shieldFile)
	if errors.Is(err, fs.ErrNotExist) {
		if shield, err = neuroshield.Fit(ctx, model, pairs(ctx, model, cleanFolder), options); err == nil {
			err = shield.Save(shieldFile)
		}
	}
	if err != nil {
		return err
	}
	// The result is a model like any other, and shares the weights of the bare one, which stays as it was.
	shielded, err := shield.Wrap(model)
	if err != nil {
		return err
	}
	answer, err := nn.Classify(nn.NewTape(ctx), shielded, img)
	if err == nil {
		fmt.Fprintf(w, "%s (%.0f%%)\n", answer.Name, 100*answer.Confidence)
	}
	return err
}

// pairs attacks the first 150 images of a folder, one at a time, as Fit asks for them.
func pairs(ctx context.Context, model nn.Model, folder string) iter.Seq2[neuroshield.Pair, error] {
	return func(yield func(neuroshield.Pair, error) bool) {
		tape, n := nn.NewTape(ctx), 0
		for sample, err := range dataset.Walk([]string{folder}, dataset.Options{}) {
			var pair neuroshield.Pair
			if err == nil {
				pair.Clean, err = sample.Open()
			}
			if err == nil {
				pair, err = neuroshield.MakePair(tape, attack.NewPGD(1.0/255), model, pair.Clean, -1, attack.AtInput)
			}
			if n++; !yield(pair, err) || n == 150 {
				return
			}
		}
	}
}
