package detect

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/vitshield/vitshield/nn"
)

// A Policy names the classes that must not get in. Under one, a guard looks at every part of an image, and Verdict.Passed means
// "accept this". The zero value blocks nothing.
type Policy struct {
	// Block holds the classes, by name or index.
	Block []string `json:"block"`
	// At is the probability, summed over those classes, from which an image is blocked. Zero means DefaultBlockAt.
	At float64 `json:"at,omitempty"`
}

// DefaultBlockAt blocks an image that is at least as likely to be of a blocked class as not.
const DefaultBlockAt = 0.5

// IsZero reports whether nothing is set.
func (p Policy) IsZero() bool { return len(p.Block) == 0 && p.At == 0 }

// Or returns the policy with whatever it leaves unset taken from another, such as a stored one.
func (p Policy) Or(stored Policy) Policy {
	if len(p.Block) == 0 {
		p.Block = stored.Block
	}
	return Policy{Block: slices.Clone(p.Block), At: cmp.Or(p.At, stored.At)}
}

// labels checks the policy against a model, and returns the blocked classes in order.
func (p Policy) labels(info nn.Info) ([]int, error) {
	switch {
	case !(p.At >= 0 && p.At <= 1):
		return nil, fmt.Errorf("the probability to block at is %g; it must lie between 0 and 1, such as 0.5", p.At)
	case p.At != 0 && len(p.Block) == 0:
		return nil, errors.New("the policy has a probability to block at, but no class to block")
	}
	var labels []int
	for _, class := range p.Block {
		label, err := info.Class(class)
		if err != nil {
			return nil, fmt.Errorf("the class to block: %w", err)
		}
		labels = append(labels, label)
	}
	slices.Sort(labels)
	return slices.Compact(labels), nil
}

// A Reason is a fixed word for why an image didn't pass. It is empty for one that did.
type Reason string

// These flag an image.
const (
	ReasonAttack Reason = "attack" // the detectors find it unlike clean images
	ReasonRepeat Reason = "repeat" // it is a doubtful near copy of such an image: see Guard.WithMemory
	ReasonHidden Reason = "hidden" // its transparency hides another picture
)

// These block it, since the model finds a blocked class there.
const (
	ReasonClass     Reason = "class"     // in the image as the model takes it
	ReasonPart      Reason = "part"      // in a part, such as one that the crop drops or a cell of a collage
	ReasonTurned    Reason = "turned"    // once the picture is set straight
	ReasonRendering Reason = "rendering" // on a dark page, or in the stored colours of transparent pixels
)

// Blocks reports whether the reason is one of the policy's.
func (r Reason) Blocks() bool {
	return r != "" && r != ReasonAttack && r != ReasonRepeat && r != ReasonHidden
}
