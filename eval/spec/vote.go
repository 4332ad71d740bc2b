package spec

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/vitshield/vitshield/detect"
	"github.com/vitshield/vitshield/eval"
)

// vote joins the detectors of other kinds, and flags an image that k of them find unusual.
type vote struct {
	Of string `key:"of"`
	K  int    `key:"k" min:"1"`
}

func (v *vote) guard(ctx context.Context, b *Builder) (g eval.Guard, err error) {
	kinds := strings.Split(v.Of, "+")
	if len(kinds) < 2 {
		return g, errors.New("name two kinds or more, as in vote:of=default+squeezing+mscn,k=2")
	}
	members := make([]eval.Guard, len(kinds))
	for i, kind := range kinds {
		members[i], err = b.guard(ctx, Spec{Kind: kind})
		if err != nil {
			return g, fmt.Errorf("%s: %w", kind, err)
		}
	}
	fit := func(ctx context.Context, f *eval.Fitting) (_ detect.Config, err error) {
		joint := detect.Config{Model: b.Model, Rule: detect.Vote(v.K)}
		for _, m := range members {
			if m.Fit != nil {
				m.Config, err = m.Fit(ctx, f)
			}
			if err != nil {
				return joint, err
			}
			joint = join(joint, m.Config)
		}
		return joint, nil
	}
	if slices.ContainsFunc(members, func(m eval.Guard) bool { return m.Fit != nil }) {
		return eval.Guard{Fit: fit, Settings: settingsOf(detect.Vote(v.K).String()+" among ", members)}, nil
	}
	g.Config, err = fit(ctx, nil)
	return g, err
}

// join adds a member's detectors, and all that they need. The first member that recovers labels does so for the vote.
func join(joint, member detect.Config) detect.Config {
	joint.Detectors = append(joint.Detectors, member.Detectors...)
	joint.Views = append(joint.Views, member.Views...)
	joint.Attention = joint.Attention || member.Attention
	joint.Patches = joint.Patches || member.Patches
	if joint.Recovery == nil {
		joint.Recovery = member.Recovery
	}
	return joint
}
