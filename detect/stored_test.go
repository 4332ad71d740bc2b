package detect_test

import (
	"encoding/json"
	"image"
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/pixels"
)

// stripes is an image made with whole numbers, and so the same on every CPU.
func stripes() image.Image {
	img := image.NewNRGBA(image.Rect(0, 0, 40, 36))
	for i := range img.Pix {
		x, y, channel := i/4%40, i/160, i%4
		img.Pix[i] = byte(x*(3+2*channel) + y*y/(2+channel))
	}
	return pixels.StoredColours(img)
}

// The bundles under testdata stand for what users have stored, on an amd64 CPU with AVX-512. Between them they hold each format:
// each method's calibration, a shield, and int8 and f32 checkpoints. Never remake them: add others beside them.
func TestStoredBundlesStillGiveTheirVerdicts(t *testing.T) {
	for dir, tolerance := range map[string]float64{
		"testdata/v1/regrid-shield-int8": 0.03, "testdata/v1/vitguard-f32": 1e-4, "testdata/v1/strict-f32": 5e-3,
	} {
		var want detect.Verdict
		if err := json.Unmarshal(must(os.ReadFile(dir+".json")), &want); err != nil {
			t.Fatal(err)
		}
		if want.Flagged {
			want.Reason = detect.ReasonAttack // which the first release didn't give
		}
		got := must(must(detect.Open(os.DirFS(dir))).CheckSeeded(t.Context(), stripes(), new(nn.Seed)))
		if diff := cmp.Diff(want, got, cmpopts.EquateApprox(0, tolerance)); diff != "" {
			t.Errorf("%s: %s", dir, diff)
		}
	}
}
