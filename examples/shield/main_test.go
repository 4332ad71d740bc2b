package main

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/vitshield/vitshield/examples/internal/fixture"
	"github.com/vitshield/vitshield/internal/testmodel"
	"github.com/vitshield/vitshield/nn"
)

func TestShieldIsFittedOnceAndChangesTheModel(t *testing.T) {
	photo, model, shield := testmodel.Images(1, 2), fixture.Model(t), filepath.Join(t.TempDir(), "my.shield")
	photoFile := filepath.Join(fixture.Folder(t, photo), "000.png")

	var fitted, read strings.Builder
	fixture.Check(t, run(t.Context(), &fitted, model, shield, fixture.Folder(t, testmodel.Images(4, 1)), photoFile))
	fixture.Check(t, run(t.Context(), &read, model, shield, "no folder is needed now", photoFile))

	bare, err := nn.Classify(nn.NewTape(t.Context()), testmodel.NewViT(), photo[0])
	fixture.Check(t, err)
	if got := fitted.String(); got == "" || got != read.String() || got == fmt.Sprintf("%s (%.0f%%)\n", bare.Name, 100*bare.Confidence) {
		t.Errorf("with the fitted shield %q, with the stored one %q, and with none %+v", got, read.String(), bare)
	}
}
