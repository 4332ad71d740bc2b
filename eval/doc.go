// Package eval measures how well a model is protected: it attacks the model on the user's images, calibrates detectors on
// other images, and counts what they catch, what gets through and what they flag for nothing.
//
// A [Suite] says what to measure, and [Run] returns the [Results]. Package spec builds a suite from the words that the command
// takes, and package report turns results into a page.
//
// Every adversarial image and score is stored under a digest of all that it depends on, and every random draw comes from the seed
// and the image. So a run resumes, a new detector reuses the attacks, and [RunShard] splits the work without changing the results.
package eval
