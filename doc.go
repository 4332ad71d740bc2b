// Package vitshield protects a Vision Transformer from adversarial images, in pure Go.
//
//	guard, err := vitshield.Load(ctx, vitshield.Options{}) // downloads ViT-B/16 and its witness once
//	img, err := pixels.Open("photo.jpg")                   // any image.Image works too
//	verdict, err := guard.Check(ctx, img)
//	if verdict.Passed() {
//		fmt.Println(verdict.Name)
//	}
//
// This package turns hub names into models, and is the only one, with weights/hub, that reaches the network. A program with local
// weights or an embedded bundle needs only [github.com/vitshield/vitshield/detect].
//
// # Packages
//
//   - detect: the guard, its presets, calibration and bundles
//   - neuroshield: a hook that turns down the neurons that attacks rely on
//   - attack, eval: adversarial images, and reports on how a model and its defences stand up to them
//   - vit, mae, convnet, rollout: the models, and attention rollout
//   - pixels, dataset, weights: images, collections of them, and checkpoints
//   - nn, train: tensors, gradients and hooks; training
//
// # Threat model
//
// A guard flags images that were perturbed against the model by someone who didn't optimise against the guard too. An attacker
// who does can get through, and so can one who sends an image again and again, since each check draws afresh. The rate of false
// alarms holds for images like those that it was calibrated on. docs/results/detection.md has the measured figures.
package vitshield
