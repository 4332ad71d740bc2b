// Package adaptive holds attackers who know the guard: its model, detectors, rule and calibration. They measure what a guard is
// worth against someone who has read its source.
//
// [PGD] is the strong one, and [CW] is the one from the ViTGuard paper. Both run under [attack.Run], on the guard's own model.
// [Evade] then says whether the result gets through, and after how many tries. See docs/adaptive.md.
package adaptive
