// Package eval measures how well a model is protected: it attacks the model on the user's images, calibrates detectors on
// other images, and counts what they catch, what gets through and what they flag for nothing.
//
// A [Suite] says what to measure, and [Run] returns the [Results]. Package spec builds a suite from the words that the command
// takes, and package report turns results into a page.
//
// # Images
//
// The images are shuffled by the seed and their names, and split into test, calibration and fitting sets that share nothing.
// An image whose 16×16 thumbnail is within 2/255 (root mean square) of another's counts as a copy, and is left out. With too
// few images the sets shrink. A 1% threshold needs 99 calibration images, so below 198 images, fitting ones aside, figures are
// at 5%. A transparent image is put on white, and an animation is refused.
//
// Under a policy, blocked images fill up to half of the test set, and attacks and tricks start from those alone.
//
// # Figures
//
// Only images that the model gets right are attacked, and none of the class that an attack aims for. An attack succeeds if
// the image, as it is saved, gets any wrong label.
//
// Rates have exact (Clopper–Pearson) 95% intervals, which cover the choice of test images for this one threshold. A joint
// detector is ranked by its p-value, with ties broken by its standardised scores. A retry is a fresh random draw of the
// detector, which the attack never saw.
//
// # Stored work
//
// Every adversarial image and score is stored under a digest of all that it depends on, and every random draw comes from the
// seed and the image. So a run resumes, a new detector reuses the attacks, and [RunShard] splits the work without changing the
// results, if the machines compute alike. Each shard repeats the fitting, and the calibration of a detector that is adapted
// to or retried. The merge does any work that is missing.
package eval
