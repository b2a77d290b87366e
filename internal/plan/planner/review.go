package planner

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/belay/belay/internal/plan/preflight"
	"github.com/belay/belay/internal/plan/render"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/release"
)

// A release of a set is planned twice: for the set's one review, while the releases before it are not deployed yet, and
// by its own run. This file has what the first plan assumes, and how the second is compared with it.

// Outlook is what a plan for a review assumes. The zero Outlook takes the cluster as it is.
type Outlook struct {
	// AfterOthers is set if other releases are deployed first, and Upcoming are the objects that those will write.
	AfterOthers bool
	Upcoming    []manifest.Object
	// Replay has the random values of an earlier review, so that the two can be compared.
	Replay render.Recording
}

// renderedDigest is taken before the dry run. Unlike a fingerprint, it has nothing of the run in it.
func (p *planning) renderedDigest() string {
	if p.rendered.Record == nil {
		return ""
	}
	var hooks []string
	for _, hook := range p.rendered.Record.Hooks {
		hooks = append(hooks, hook.Manifest)
	}
	return manifest.Digest(p.Revisions.LastRecord().UID, p.rendered.Record.Manifest, hooks, p.crds)
}

// review leaves out the release's own namespace, which is created before its run is planned.
func (p *planning) review(digest string, effects []preflight.Effect, concerns []string) bundle.Review {
	review := bundle.Review{Rendered: digest, Effects: slices.Clone(concerns), Recording: p.rendered.Recording}
	for _, effect := range effects {
		if effect.Action == "" {
			continue
		}
		label := p.label(cmp.Or(effect.After, effect.Before))
		if effect.LosesData() {
			label += " with its data"
		}
		if label != "Namespace/"+p.Run.Namespace {
			review.Effects = append(review.Effects, fmt.Sprint(effect.Action, " ", label))
		}
	}
	return review
}

// checkApproval compares the plan with one that a person has approved beforehand, if the input has one. It returns the
// approval if that covers the plan, and otherwise adds the concern for which the run must ask again.
func (p *planning) checkApproval(
	ctx context.Context, own bundle.Review, concerns []string,
) (*release.Decision, []string, error) {
	if p.input == nil || p.input.Approval == nil || p.Replay != nil {
		return nil, concerns, nil
	}
	approval := p.input.Approval
	if len(approval.Recording) > 0 {
		again := p.Request
		again.Replay, again.WithDiffs = approval.Recording, false
		replayed, err := Plan(ctx, again)
		if err != nil {
			return nil, concerns, err
		}
		own = replayed.Review
	}
	how := approval.Lacks(own)
	if how == "" {
		return &approval.Decision, concerns, nil
	}
	concern := fmt.Sprintf("it has changed after %s approved the set (%s)", approval.Decision.By, how)
	return nil, append(concerns, p.rendered.Mask().Line(concern, 500)), nil
}

// written are the objects that the run would create or change, with its hooks.
func (p *planning) written(effects []preflight.Effect) (objects []manifest.Object) {
	for _, effect := range effects {
		if effect.Action != "" && effect.After != nil {
			objects = append(objects, effect.After)
		}
	}
	for _, hook := range p.rendered.Hooks {
		objects = append(objects, hook.Object)
	}
	return objects
}
