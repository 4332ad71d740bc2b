package spec

import "github.com/vitshield/vitshield/nn"

// unseen lists the kinds of attack that no preset learns from. APGD is one too, but is too like PGD to count.
var unseen = []string{
	"low-frequency", "flow", "colour", "sparse", "frame", "warped", "sticker", "rays", "ensemble", "jpeg-pgd", "igo",
}

// Default returns the suite for a model. One that costs more than ViT-Tiny gets fewer images, down to the fewest that still say
// something. The sizes follow from the model's shape, never from a clock, so every machine picks the same suite.
func Default(info nn.Info) Plan {
	scaled := func(forTiny, least int) *int { return new(max(least, int(float64(forTiny)/max(1, cost(info))))) }
	p := Plan{
		Detectors: List{"default"},
		Attacks: List{
			"fgsm:eps=8/255",
			"pgd:eps=1/255,eps=2/255,eps=4/255,eps=8/255,eps=16/255",
			"apgd:eps=4/255,steps=20",
			"difgsm:eps=8/255",
			"cw",
			"square:eps=8/255,steps=300",
			"pgd:eps=2/255,jpeg=90,jpeg=75",
			"pgd:eps=8/255,jpeg=75",
			"pgd:eps=4/255,noise=4/255",
			"jpeg-pgd",
			"low-frequency:jpeg=90",
			"flow:jpeg=90",
			"colour:jpeg=90",
			"sparse",
			"frame:jpeg=90",
			"warped:jpeg=90",
			"adaptive:eps=1/255,eps=2/255,eps=8/255",
		},
		Defences:   List{"jpeg"},
		FitAttacks: List{"fgsm", "pgd"},

		Fit: new(150), Calibration: new(299), Test: scaled(200, 100), Harmless: scaled(40, 30), Timed: new(9), Recovered: new(10),
		Images: scaled(35, 15), Tricked: scaled(35, 30),
	}
	if info.HasClassToken(info.Layers - 1) {
		p.Detectors = append(p.Detectors, "vitguard")
		p.Attacks = append(p.Attacks, "patch-fool:steps=40,stop-early=true")
	}
	return p
}

// cost returns the arithmetic of one pass, as a multiple of ViT-Tiny's. Models that aren't transformers count as ResNet-50.
func cost(info nn.Info) float64 {
	pass := func(layers, tokens, width float64) float64 { return layers * tokens * width * (12*width + 2*tokens) }
	if info.Tokens.Width == 0 {
		return 3.3
	}
	tokens := float64(info.Tokens.Patches() + info.Tokens.Prefix)
	return pass(float64(info.Layers), tokens, float64(info.Tokens.Width)) / pass(12, 197, 192)
}
