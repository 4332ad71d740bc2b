package attack

import (
	"bytes"
	"math"
	"slices"
	"testing"

	"github.com/vitshield/vitshield/internal/testmodel"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/pixels"
)

func TestAnAttackIsJudgedAsSaved(t *testing.T) {
	m, img := cropping(36), testmodel.Images(1, 1)[0]
	run := func(spec string, at At) Result {
		r, err := Run(seeded(t), named(t, m, spec), m, img, -1, at)
		must(t, err)
		p, err := nn.Classify(seeded(t), m, r.Image)
		if err != nil || p.Label != r.AdversarialLabel || r.Success != (p.Label != r.Label) {
			t.Errorf("%s at %v: reported %d, but the image is %d (%v)", spec, at, r.AdversarialLabel, p.Label, err)
		}
		return r
	}
	for _, at := range []At{AtFile, AtInput} {
		plain := run("cw", at)
		small := run("cw:scale=0.25,noise=2/255,jpeg=20", at)
		read, err := pixels.Decode(bytes.NewReader(small.JPEG))
		must(t, err)
		if !slices.Equal(pixels.FromImage(read).Round().Pix, small.Image.Pix) {
			t.Errorf("at %v, the JPEG file is not the image that was judged", at)
		}
		if want := int(math.Round(float64(plain.Image.Rect.Dx()) / 4)); small.Image.Rect.Dx() != want || small.L2 != plain.L2 {
			t.Errorf("at %v: width %d, want %d; L2 %g, want %g", at, small.Image.Rect.Dx(), want, small.L2, plain.L2)
		}
		if !plain.Success || small.Success || plain.JPEG != nil {
			t.Errorf("at %v: the smallest change succeeds (%v), and must not after such damage (%v)", at, plain.Success, small.Success)
		}
		noisy := pixels.FromImage(run("cw:noise=4/255", at).Image).Pix
		levels := 255 * math.Sqrt(squaredDistance(noisy, pixels.FromImage(plain.Image).Pix)/float64(len(noisy)))
		if math.Abs(levels-4) > 0.3 {
			t.Errorf("at %v, the noise is of %g levels", at, levels)
		}
		// It stops at a narrow success, which holds only if it saw the very file.
		if r := run("jpeg-pgd:eps=0.1,quality=30,steps=40,stop-early,surrogate=itself", at); !r.Success || r.JPEG == nil {
			t.Errorf("at %v, the attack through JPEG failed as saved", at)
		}
	}
	for spec, want := range map[string]string{"pgd:jpeg=101": "1 to 100", "pgd:jpeg=0": "1 or more", "pgd:noise=4": "4/255", "pgd:scale=50": "up to 4"} {
		_, err := Table().Parse(spec)
		wantError(t, err, want)
	}
}
