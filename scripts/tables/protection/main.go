// Protection attacks the witness of a hardened bundle as harden does, but for longer and on images of the caller's choice.
// It prints the result, and each image's lowest score, as JSON. It resumes from WORK.
//
//	protection BUNDLE EPS STEPS WORK PATH...
package main

import (
	"context"
	"encoding/json"
	"errors"
	"log"
	"os"
	"strconv"

	"github.com/vitshield/vitshield/attack"
	"github.com/vitshield/vitshield/attack/adaptive"
	"github.com/vitshield/vitshield/dataset"
	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/harden"
	"github.com/vitshield/vitshield/internal/eta"
)

func main() {
	if len(os.Args) < 6 {
		log.Fatal("usage: protection BUNDLE EPS STEPS WORK PATH...")
	}
	if err := run(os.Args[1], os.Args[2], os.Args[3], os.Args[4], os.Args[5:]); err != nil {
		log.Fatal(err)
	}
}

func run(bundle, budget, steps, work string, paths []string) error {
	guard, err := detect.Open(os.DirFS(bundle))
	if err != nil {
		return err
	}
	if guard.Robust() == nil {
		return errors.New("the bundle isn't hardened")
	}
	eps, err := attack.ParseBudget(budget, attack.LInf)
	if err != nil {
		return err
	}
	trial := harden.Trial{Sway: adaptive.NewSway(guard, eps), Work: work, Progress: eta.New(os.Stderr).Show}
	if trial.Steps, err = strconv.Atoi(steps); err != nil {
		return err
	}
	samples, _, err := dataset.List(paths, dataset.Options{Labels: true, Classes: guard.Config().Model.Info().Classes})
	if err != nil {
		return err
	}
	p, err := trial.Measure(context.Background(), samples)
	if err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(map[string]any{"protection": p, "lowest": p.Lowest})
}
