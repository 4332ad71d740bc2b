package attack

// Table lists the attacks that need no guard. Flags, specs and help all derive from it, so a new attack needs only its
// own file and a row here. adaptive.Table adds those that know the guard.
func Table() Methods {
	const eps = 8.0 / 255
	return Methods{}.With(
		Row("fgsm", "One gradient step (FGSM)", func() *Choice { return Built(&oneStep{}) }),
		Row("pgd", "Repeated gradient steps (PGD)", ascentOf(NewPGD, eps)),
		Row("apgd", "Self-tuning gradient steps (Auto-PGD)", Plain(NewAPGD(eps))),
		Row("cw", "Smallest change (Carlini-Wagner)", Plain(NewCW())),
		Row("deepfool", "Nearest boundary (DeepFool)", Plain(NewDeepFool())),
		Row("square", "Random search on scores (Square)", Direct(Plain(NewSquare(eps)))),
		Row("igo", "Imitating another image (IGO)", func() *Choice { return Built(&igoRecipe{}) }),
		Row("patch-fool", "Patches that draw attention (Patch-Fool)", Plain(NewPatchFool())),
		Row("attention-fool", "Patches that match queries (Attention-Fool)", Plain(NewAttentionFool())),
		Row("sgm", "Transfer through skip connections (SGM)", from(resNet, ascentOf(NewSGM, 2*eps))),
		Row("se", "Transfer from every block (Self-Ensemble)", from(deiT, ascentOf(NewSE, eps))),
		Row("tr", "Transfer from refined blocks (Token Refinement)", from(deiT, refined(eps))),
		Row("mifgsm", "Gradient steps with momentum (MI-FGSM)", ascentOf(NewMIFGSM, eps)),
		Row("difgsm", "Gradient steps on resized copies (DI-FGSM)", ascentOf(NewDIFGSM, eps)),
		Row("tifgsm", "Blurred gradient steps (TI-FGSM)", ascentOf(NewTIFGSM, eps)),
		Row("ensemble", "Transfer from several models", ensembleOf(2*eps, resNet, deiT, vitTiny)),
		Row("jpeg-pgd", "Gradient steps through JPEG", Plain(NewThroughJPEG(eps))),
		Row("low-frequency", "A smooth change", Plain(NewLowFrequency(eps))),
		Row("flow", "Pixels moved a little", Plain(NewFlow(1))),
		Row("colour", "A colour filter", Plain(NewColour(2*eps))),
		Row("sparse", "A few scattered pixels", Plain(NewSparse(500))),
		Row("frame", "A thin border", Plain(NewFrame(4))),
		Row("warped", "Gradient steps on turned and zoomed copies", ascentOf(NewWarped, eps)),
		Row("sticker", "One patch for every image, at any place and angle", func() *Choice {
			return Built(&stickerRecipe{Sticker: NewSticker(0, nil)})
		}),
		Row("rays", "Search on labels alone (RayS)", Direct(Plain(NewRayS(eps)))),
	)
}

// The default surrogates. ViTGuard gives the first two to its transfer attacks.
const (
	resNet  = "timm/resnet18.a1_in1k"
	deiT    = "timm/deit_tiny_patch16_224.fb_in1k"
	vitTiny = "timm/vit_tiny_patch16_224.augreg_in21k_ft_in1k"
)

// DefaultSurrogate returns the hub name of the model that a transfer method attacks, or nothing for other methods.
func DefaultSurrogate(method string) string {
	row, err := Table().Find(method)
	if err != nil || row.New().Source == nil {
		return ""
	}
	return row.New().Source.Surrogate
}
