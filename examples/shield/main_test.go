package main

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/vitshield/vitshield/neuroshield"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/vitshieldtest"
)

func TestShieldIsFittedOnceAndChangesTheModel(t *testing.T) {
	options.Rule = neuroshield.Union // on an untrained model the default finds that no shield helps
	photo, model, shield := vitshieldtest.Images(1, 2), vitshieldtest.ModelFolder(t), filepath.Join(t.TempDir(), "my.shield")
	photoFile := filepath.Join(vitshieldtest.Folder(t, photo), "000.png")

	var fitted, read strings.Builder
	vitshieldtest.Check(t, run(t.Context(), &fitted, model, shield, vitshieldtest.Folder(t, vitshieldtest.Images(4, 1)), photoFile))
	vitshieldtest.Check(t, run(t.Context(), &read, model, shield, "no folder is needed now", photoFile))

	bare, err := nn.Classify(nn.NewTape(t.Context()), vitshieldtest.Model(), photo[0])
	vitshieldtest.Check(t, err)
	if got := fitted.String(); got == "" || got != read.String() || got == fmt.Sprintf("%s (%.0f%%)\n", bare.Name, 100*bare.Confidence) {
		t.Errorf("with the fitted shield %q, with the stored one %q, and with none %+v", got, read.String(), bare)
	}
}
