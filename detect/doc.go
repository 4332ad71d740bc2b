// Package detect says whether an image looks attacked.
//
// A [Guard] classifies an image, makes second views of it, and scores how differently the model and a witness see those. It
// flags the image if few clean images score as high; those images' scores are its [Calibration].
//
// A host with local weights takes a [BuiltIn] calibration, or makes its own with [Preset.Calibrate], and calls
// [Calibration.Guard]. An edge binary calls [Open] on a bundle. A researcher puts any [Detector] in a [Config], and calls
// [Calibrate] and [New], or writes a [Method] to ship it in a bundle. Nothing here reaches the network.
//
// An attacker who knows the detectors and optimises against them can get through: see docs/detection.md.
package detect
