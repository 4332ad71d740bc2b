package detect_test

import (
	"image"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/internal/testmodel"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/pixels"
)

// dice scores an image by its first value, plus a draw of up to its second.
func dice(e *detect.Evidence) nn.Tensor {
	score := e.Tape.Zeros(1)
	score.Data[0] = e.Input.Data[0] + e.Input.Data[1]*e.Tape.Rand().Float32()
	return score
}

// thirdValue recovers another label than the model's for an image whose third value is set.
type thirdValue struct{}

func (thirdValue) Recover(e *detect.Evidence) nn.Tensor {
	return e.Tape.Scale(e.View(nil, 0).Logits, 1-2*e.Input.Data[2])
}

// loaded returns one of some distinct pictures, with the three values that the guard reads.
func loaded(picture uint64, score, spread, contradicted float32) *pixels.Image {
	img, random := flat(0), rand.New(rand.NewPCG(picture, 0))
	var cells [64]float32
	for i := range cells {
		cells[i] = random.Float32()
	}
	for i := range img.Pix {
		img.Pix[i] = cells[i/(32*3*4)*8+i/(3*4)%8]
	}
	copy(img.Pix, []float32{score, spread, contradicted})
	return img
}

// diceGuard flags a score over 0.98, and doubts one over 0.89.
func diceGuard(t *testing.T) *detect.Guard {
	c := detect.Config{Model: testmodel.NewViT(), Detectors: []detect.Detector{scoreFunc(dice)}, Recovery: thirdValue{}}
	var clean []image.Image
	for i := range 99 {
		clean = append(clean, loaded(uint64(1000+i), float32(i)/100, 0, 0))
	}
	return must(detect.New(c, must(detect.Calibrate(t.Context(), c, stream(clean), detect.CalibrateOptions{})), detect.Options{}))
}

// nearCopy moves each band of an image's rows by up to 8/255.
func nearCopy(img *pixels.Image, random *rand.Rand) *pixels.Image {
	moved := &pixels.Image{Pix: slices.Clone(img.Pix), Width: img.Width, Height: img.Height}
	for band := range slices.Chunk(moved.Pix[3:], 32*3*4) {
		change := float32(random.IntN(2)*16-8) / 255
		for i := range band {
			band[i] = min(max(band[i]+change, 0), 1)
		}
	}
	return moved
}

func sendSeeded(t *testing.T, g *detect.Guard, img image.Image, random *rand.Rand) detect.Verdict {
	return must(g.CheckSeeded(t.Context(), img, new(nn.SeedFor(random.Uint64(), ""))))
}

func TestResendingANearMissGainsNothing(t *testing.T) {
	plain, random := diceGuard(t), rand.New(rand.NewPCG(1, 1))
	through := func(g *detect.Guard) (images int) {
		for picture := range uint64(20) {
			miss := loaded(picture, 0.9, 0.4, 1) // passes one draw in five
			for try := range 30 {
				if sendSeeded(t, g, nearCopy(miss, random), random).Passed() {
					images += min(try, 1)
					break
				}
			}
		}
		return images
	}
	if without, with := through(plain), through(plain.WithMemory()); without < 12 || with > 0 {
		t.Errorf("after a flag, %d of 20 images got through without a memory, and %d with one", without, with)
	}
}

// The attacker has the victim's own image, and sends it and flagged copies of it first, again and again.
func TestAnAttackerCannotPlantARefusal(t *testing.T) {
	g, random, refused := diceGuard(t).WithMemory(), rand.New(rand.NewPCG(2, 2)), 0
	for picture := range uint64(30) {
		victim := loaded(picture, 0, 1, 0) // one draw in fifty flags it
		for tries := 0; tries < 100 && sendSeeded(t, g, victim, random).Passed(); {
			tries++
		}
		for range 5 {
			sendSeeded(t, g, nearCopy(loaded(picture, 1, 0, 1), random), random)
		}
		if !sendSeeded(t, g, victim, random).Passed() {
			refused++
		}
	}
	if refused > 3 {
		t.Errorf("%d of 30 victims were refused", refused)
	}
}

func TestOnlyADoubtfulNearCopyShowsAHit(t *testing.T) {
	plain := diceGuard(t)
	g := plain.WithMemory()
	must(g.Check(t.Context(), loaded(1, 1, 0, 0)))
	for name, c := range map[string]struct {
		img  image.Image
		want detect.Reason
	}{
		"doubtful":        {loaded(1, 0.895, 0, 1), detect.ReasonRepeat},
		"ordinary":        {loaded(1, 0.885, 0, 1), ""},
		"uncontradicted":  {loaded(1, 0.975, 0, 0), ""},
		"another picture": {loaded(2, 0.975, 0, 1), ""},
	} {
		v, alone := must(g.Check(t.Context(), c.img)), must(plain.Check(t.Context(), c.img))
		if v.Reason != c.want || v.Passed() != (c.want == "") || v.Blocked || !alone.Passed() || v.Prediction != alone.Prediction {
			t.Errorf("%s: %+v, and without the memory %+v", name, v, alone)
		}
	}
	passing := loaded(1, 0, 0, 0)
	if n := testing.AllocsPerRun(20, func() { must(g.Check(t.Context(), passing)) }); n > 3 {
		t.Errorf("%v allocations a check", n)
	}
}

func TestAMemoryHoldsBlockedImagesToo(t *testing.T) {
	plain, doubtful := diceGuard(t), loaded(1, 0.895, 0, 1)
	policy := detect.Policy{Block: []string{"cat"}, At: 1e-6} // the model gives any image that much
	g := must(detect.New(plain.Config(), plain.Calibration(), detect.Options{Policy: policy})).WithMemory()
	first, second := must(g.Check(t.Context(), doubtful)), must(g.Check(t.Context(), doubtful))
	if !first.Blocked || first.Flagged || !second.Flagged {
		t.Errorf("first %+v, and then %+v", first, second)
	}
}

func TestADoubtfulImagePassesOnlyOnce(t *testing.T) {
	g, doubtful := diceGuard(t).WithMemory(), loaded(1, 0.895, 0, 1)
	first, second := must(g.Check(t.Context(), doubtful)), must(g.Check(t.Context(), doubtful))
	if !first.Passed() || second.Reason != detect.ReasonRepeat {
		t.Errorf("first %+v, and then %+v", first, second)
	}
}
