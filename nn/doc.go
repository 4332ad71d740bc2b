// Package nn is the small engine under every model, attack and detector: tensors, a tape of coarse ops with gradients, and
// hooks that read or edit a model's activations for one call.
//
// A [Tape] owns one computation's memory, randomness and first error, and ops are its methods. There is no gradient mode: an op
// is recorded only when an input is tracked (see [Tape.Watch] and [Tape.Train]), so inference records nothing. Ops panic on
// shape mistakes, which are the programmer's; cancellation and outside failures are kept in [Tape.Err], after which tensors hold
// no meaningful values.
//
// A [Model] is immutable and safe for concurrent use, with a tape for each goroutine. Images are [B,H,W,3] in [0,1]: models
// normalise them, so an attack's budget is always in pixel units.
package nn
