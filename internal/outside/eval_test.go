// Package outside tests the library as another module sees it: with no internal package, and no command.
package outside

import (
	"slices"
	"testing"

	"github.com/vitshield/vitshield/dataset"
	"github.com/vitshield/vitshield/eval"
	"github.com/vitshield/vitshield/eval/report"
	"github.com/vitshield/vitshield/eval/spec"
	"github.com/vitshield/vitshield/vitshieldtest"
)

func TestTheDefaultSuiteRuns(t *testing.T) {
	builder := spec.Builder{Model: vitshieldtest.Model(), Surrogates: []string{"none"}}
	builder.Options.Witness = vitshieldtest.ModelFolder(t)
	builder.Options.MAE = "../testmodel/testdata/tiny/mae"
	suite, err := builder.Build(t.Context(), spec.Plan{Fit: new(3)})
	vitshieldtest.Check(t, err)
	photos := vitshieldtest.Folder(t, vitshieldtest.Images(24, 1))
	vitshieldtest.Check(t, suite.FindImages([]string{photos}, nil, dataset.Options{}))
	results, err := eval.Run(t.Context(), suite, eval.Options{})
	vitshieldtest.Check(t, err)
	vitshieldtest.Check(t, report.Save(t.TempDir(), results))

	adapted := slices.ContainsFunc(results.Attacks, func(a eval.AttackResult) bool { return a.Against == "default" && a.Fooled.Count > 0 })
	if len(results.Attacks) < len(spec.Default(suite.Model.Info()).Attacks) || !adapted {
		t.Errorf("the suite lacks an attack, or no adaptive one fooled the model: %+v", results.Attacks)
	}
}
