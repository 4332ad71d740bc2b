package main

import (
	"testing"

	"github.com/vitshield/vitshield/internal/testmodel"
)

func TestClassifyGivesTheTopClassesOnRequest(t *testing.T) {
	args := []string{"classify", "--model", "../../models/testdata/one-logit", "../../models/testdata/a.png"}
	wantKeys(t, invoke(t, append(args, "--json")...).want(0).objects()[0], "confidence label name path")
	invoke(t, append(args, "--top", "5")...).want(0, "99.8%  1 not nsfw", "0.2%  0 nsfw\n")

	model, images := savedModel(t, testmodel.NewViT()), savedImages(t, testmodel.Images(1, 1))
	line := invoke(t, "classify", "--json", "--top", "3", "--model", model, images).want(0).objects()[0]
	top := line["top"].([]any)
	wantKeys(t, top[2].(map[string]any), "confidence label name")
	if len(top) != 3 || top[0].(map[string]any)["label"] != line["label"] {
		t.Errorf("got %v", line)
	}
}
