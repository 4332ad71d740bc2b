package attack

import (
	"image"
	"image/color"
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/vitshield/vitshield/internal/testmodel"
	"github.com/vitshield/vitshield/nn"
	"github.com/vitshield/vitshield/pixels"
	"github.com/vitshield/vitshield/vit"
	"github.com/vitshield/vitshield/weights"
)

func TestSamplingMatchesPyTorch(t *testing.T) {
	file, err := weights.OpenFile(os.DirFS("testdata"), "sampling.safetensors")
	must(t, err)
	defer file.Close()
	tape := seeded(t)
	read := func(name string) nn.Tensor {
		shape, _ := file.Shape(name)
		x := tape.Empty(shape...)
		must(t, file.Read(name, 0, x.Data))
		return x
	}
	for name, op := range map[string]func(values nn.Tensor) nn.Tensor{
		"flow":   func(field nn.Tensor) nn.Tensor { return displace(tape, read("image"), field) },
		"colour": func(table nn.Tensor) nn.Tensor { return lookUp(tape, table, read("image")) },
	} {
		values := tape.Watch(read(name + ".values"))
		out := tape.Keep(op(values))
		must(t, tape.Backward(tape.Mul(out, read("upstream"))))
		want, got := [][]float32{read(name + ".out").Data, read(name + ".grad").Data}, [][]float32{out.Data, tape.Grad(values).Data}
		if diff := cmp.Diff(want, got, cmpopts.EquateApprox(0, 1e-5)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

// changed lists the pixels in which a result differs from its image.
func changed(r Result, img image.Image) (points []image.Point) {
	clean := pixels.FromImage(img).Round()
	for y := range clean.Rect.Dy() {
		for x := range clean.Rect.Dx() {
			if clean.RGBAAt(x, y) != r.Image.RGBAAt(x, y) {
				points = append(points, image.Pt(x, y))
			}
		}
	}
	return points
}

// input returns a test image of the tiny classifier's own size.
func input(t *testing.T, m nn.Model) *image.RGBA {
	img, err := m.Info().Preprocess.Apply(testmodel.Images(1, 1)[0])
	must(t, err)
	return img.Round()
}

func TestShapesKeepToTheirShape(t *testing.T) {
	m := testmodel.NewViT()
	img := input(t, m)
	run := func(spec string) Result {
		r, err := Run(seeded(t), named(t, m, spec), m, img, -1, AtFile)
		must(t, err)
		return r
	}
	if n := len(changed(run("sparse:pixels=7,steps=5"), img)); n != 7 {
		t.Errorf("sparse changed %d pixels, not 7", n)
	}
	border := changed(run("frame:border=2,steps=2"), img)
	for _, p := range border {
		if p.In(img.Rect.Inset(2)) {
			t.Fatalf("frame changed %v", p)
		}
	}
	if len(border) < 230 {
		t.Errorf("frame changed %d of its 240 pixels", len(border))
	}
	if n := len(changed(run("sticker:side=0.5,steps=2"), img)); n < 230 || n > 280 {
		t.Errorf("a sticker of 16×16 changed %d pixels", n)
	}
	smooth, clean := pixels.FromImage(run("low-frequency:cells=2,eps=0.1,steps=2").Image).Pix, pixels.FromImage(img).Pix
	for i := 3; i < len(clean); i++ {
		clipped := min(smooth[i], smooth[i-3]) == 0 || max(smooth[i], smooth[i-3]) == 1
		if jump := smooth[i] - clean[i] - smooth[i-3] + clean[i-3]; i/3%32 > 0 && !clipped && abs(jump) > 0.025 {
			t.Fatalf("a smooth change jumps by %g", jump)
		}
	}
	img.SetRGBA(3, 4, color.RGBA{90, 120, 30, 255})
	img.SetRGBA(20, 27, img.RGBAAt(3, 4))
	if r := run("colour:steps=3"); r.Image.RGBAAt(3, 4) != r.Image.RGBAAt(20, 27) || r.Image.RGBAAt(3, 4) == img.RGBAAt(3, 4) {
		t.Errorf("one colour became %v and %v", r.Image.RGBAAt(3, 4), r.Image.RGBAAt(20, 27))
	}
}

func TestAStickerIsTrainedOnce(t *testing.T) {
	m, opened := testmodel.NewViT(), 0
	s := NewSticker(0, Photos{func() (image.Image, error) {
		opened++
		return testmodel.Images(1, 5)[0], nil
	}})
	s.Steps = 2
	for _, img := range testmodel.Images(3, 1) {
		_, err := Run(seeded(t), s, m, img, 1, AtFile)
		must(t, err)
	}
	if opened != 8 {
		t.Errorf("two steps of four views opened %d photographs", opened)
	}
}

func TestRaySAsksOnlyItsOracle(t *testing.T) {
	m, asked := testmodel.NewViT(), 0
	img := input(t, m)
	// This service fails when the top half's red is raised against the bottom half's, which no model has a part in.
	tilt := func(img image.Image) (sum float32) {
		for i, v := range pixels.FromImage(img).Pix {
			if i%3 == 0 {
				sum += signed(v, float32(3*512-i)-0.5)
			}
		}
		return sum / 1024
	}
	a := NewRayS(8.0 / 255)
	a.Oracle = func(_ *nn.Tape, q Query) (Answer, error) {
		asked++
		switch gain := tilt(q.Image) - tilt(img); {
		case gain > 6.0/255:
			return Wrong, nil
		case gain > 3.0/255: // the search must go on through the refusals
			return Refused, nil
		}
		return Right, nil
	}
	r, err := Run(seeded(t), a, m, img, -1, AtFile)
	must(t, err)
	if !(tilt(r.Image) > tilt(img)+6.0/255) || r.Steps != asked || asked == a.Queries || r.LInf > 8.0/255 {
		t.Errorf("%d queries (%d counted) tilted the image by %g levels", asked, r.Steps, 255*(tilt(r.Image)-tilt(img)))
	}
}

// sure is a model whose logits are so far apart that the softmax of the others is zero in float32.
type sure struct{ network }

func (s sure) Forward(t *nn.Tape, x nn.Tensor, p nn.Probe) nn.Tensor {
	return t.Scale(s.network.Forward(t, x, p), 1e4)
}

func TestConfidenceDoesNotStopAnAttack(t *testing.T) {
	m, read := reference(t)
	m.classes = 2
	for _, spec := range []string{"fgsm:eps=0.2", "pgd:eps=0.2", "apgd:eps=0.2", "mifgsm:eps=0.2", "low-frequency:eps=0.2"} {
		r, err := Run(seeded(t), named(t, sure{m}, spec), sure{m}, nn.ImageOf(read("clean"), 0), -1, AtInput)
		if err != nil || !r.Fooled() {
			t.Errorf("%s: fooled = %v, error = %v", spec, r.Fooled(), err)
		}
	}
}

func TestOneLogitAndMultiLabelHeads(t *testing.T) {
	for _, fixture := range []string{"vit-one-logit", "vit-multi-label"} {
		m := testmodel.Load(t, vit.Load, testmodel.Fixture(fixture), nn.F32)
		for _, spec := range []string{"pgd:eps=0.3", "apgd:eps=0.3,loss=dlr,stop-early", "deepfool"} {
			r, err := Run(seeded(t), named(t, m, spec), m, testmodel.Images(1, 1)[0], -1, AtInput)
			if err != nil || !r.Fooled() {
				t.Errorf("%s on %s: fooled = %v, error = %v", spec, fixture, r.Fooled(), err)
			}
		}
	}
}

func TestAPartsGradientLiesUnderIt(t *testing.T) {
	m, part := cropping(36), image.Rect(0, 10, 20, 30)
	for _, at := range []At{AtFile, AtInput} {
		check := func(it Iterate) (Advice, error) {
			tape, width := it.job.t, it.Canvas.Dim(2)
			must(t, tape.Backward(it.Part(pixels.Crop(it.Image(), part), part)))
			for i, g := range tape.Grad(it.Canvas).Data {
				if p := image.Pt(i/3%width, i/3/width).Add(it.job.crop.Min); p.In(part) != (g != 0) {
					t.Fatalf("at %v, the gradient for %v is %g", at, p, g)
				}
			}
			return Advice{Cost: 1}, tape.Err()
		}
		a := Guided{Eps: 0.1, Step: 0.1, Steps: 1, Runs: 1}
		a.Guide = func(*nn.Tape, int) func(Iterate) (Advice, error) { return check }
		_, err := Run(seeded(t), a, m, testmodel.Images(1, 1)[0], -1, at)
		must(t, err)
	}
}

func TestATransparentFileIsAttackedAsTheModelSeesIt(t *testing.T) {
	m := alter(testmodel.NewViT(), func(i *nn.Info) { i.Preprocess.OnWhite = true })
	r, err := Run(seeded(t), NewFGSM(1.0/255), m, image.NewNRGBA(image.Rect(0, 0, 32, 32)), -1, AtFile)
	must(t, err)
	if c := r.Image.RGBAAt(5, 5); c.R < 254 || c.A != 255 {
		t.Errorf("a clear pixel became %v, and not white", c)
	}
}
