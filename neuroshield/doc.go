// Package neuroshield implements NeuroShield-ViT (Islam et al., 2025): it finds the neurons that matter to adversarial images and
// not to clean ones, and turns them down.
//
// [Fit] makes a [Shield] from pairs of clean and attacked images, which a [Source] makes from files, and [Shield.Wrap]
// puts it on a model. [Analyze] traces an attack through the layers, and [Sweep] tries other settings. They work on any
// [nn.Model] that taps a transformer's sites.
//
// A shield blunts small perturbations that were made against the bare model. It is fixed and differentiable, so it doesn't stop an
// attacker who has it, and a random mask does much the same: docs/results/neuroshield.md has the measurements.
package neuroshield
