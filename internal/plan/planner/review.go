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
	"github.com/belay/belay/internal/util/logs"
	"github.com/belay/belay/release"
)

// A release of a set is planned twice: for the set's one review, while the releases before it are not deployed yet, and
// by its own run. This file has what the first plan assumes, and how the second is compared with it.

// Outlook is what a plan for a review assumes. The zero Outlook is that of any other plan.
type Outlook struct {
	IsForReview bool
	// AfterOthers is set if other releases are deployed first, and Upcoming are the objects that those will write.
	AfterOthers bool
	Upcoming    []manifest.Object
}

// repeatable is what two renderings of one input have in common.
type repeatable struct {
	digest string
	// names has each object as Kind/name, unless its name is random.
	names map[string]bool
}

// noteRepeatable follows a rendering that is to be compared. A chart with random values is rendered once more, with
// stand-ins for those. If it cannot be, it counts as different each time.
func (p *planning) noteRepeatable(ctx context.Context, request render.Request, result render.Result) {
	if !p.IsForReview && p.input.Approval == nil {
		return
	}
	if len(result.Recording) > 0 {
		request.UsesStandIns = true
		fixed, err := render.Render(ctx, request)
		logs.Dropped(ctx, "rendering without random values", err)
		if err == nil {
			result = fixed
		}
	}
	var hooks []string
	for _, hook := range result.Record.Hooks {
		hooks = append(hooks, hook.Manifest)
	}
	p.repeatable = repeatable{names: map[string]bool{}, digest: manifest.Digest(
		p.Revisions.LastRecord().UID, result.Record.Manifest, hooks, result.CRDs, p.policy.Conventions)}
	for _, o := range slices.Concat(manifest.Objects(result.Objects), result.CRDs) {
		p.repeatable.names[o.GetKind()+"/"+o.GetName()] = true
	}
}

// review leaves out the release's own namespace, which is created before its run is planned.
func (p *planning) review(effects []preflight.Effect, concerns []string) bundle.Review {
	review := bundle.Review{Rendered: p.repeatable.digest, Effects: slices.Clone(concerns)}
	for _, effect := range effects {
		if effect.Action == "" {
			continue
		}
		subject := cmp.Or(effect.After, effect.Before)
		label := p.label(subject)
		switch {
		case effect.LosesData():
			label += " with its data"
		case label == "Namespace/"+p.Run.Namespace:
			continue
		case effect.Action == release.Create && !p.repeatable.names[subject.GetKind()+"/"+subject.GetName()]:
			label = "a " + subject.GetKind() + " with a random name"
		}
		review.Effects = append(review.Effects, fmt.Sprint(effect.Action, " ", label))
	}
	return review
}

// checkApproval compares the plan with one that a person has approved beforehand, if the input has one. It returns the
// approval if that covers the plan, and otherwise adds the concern for which the run must ask again.
func (p *planning) checkApproval(own bundle.Review, concerns []string) (*release.Decision, []string) {
	if p.input == nil || p.input.Approval == nil {
		return nil, concerns
	}
	approval := p.input.Approval
	how := approval.Lacks(own)
	if how == "" {
		return &approval.Decision, concerns
	}
	concern := fmt.Sprintf("it has changed since %s approved the plan (%s)", approval.Decision.By, how)
	return nil, append(concerns, p.rendered.Mask().Line(concern, 500))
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
