// Package baseline holds the detectors that the ViTGuard paper compares itself with, and the paper's choice of layer. Each is a
// [detect.Detector], built on that package's public API, and safe for concurrent use.
//
//   - [FeatureSqueezing], [ARMRO], and [ReconstructionLoss] and [Divergence] on any second view, need no fitting.
//   - [TrainAutoencoder] and [TrainGAN] learn from clean images.
//   - KD+BU, LID and MSCN learn from clean and attacked ones: see [Reference].
//
// Fit on other images than those that calibrate or test a detector. docs/results/baselines.md lists where these differ from their sources.
package baseline
