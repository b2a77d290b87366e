package planner

import (
	"slices"

	"github.com/belay/belay/internal/plan/diff"
	"github.com/belay/belay/internal/rules/manifest"
)

// findSecrets begins the run's mask. objects are all that it brings.
func (p *planning) findSecrets(objects []manifest.Object) {
	p.named = slices.Concat(objects, diff.ObjectsIn(diff.HooksOf(p.rendered.Record))) // of other events too
	p.maskAlso(slices.Concat(manifest.SecretValues(p.named), p.sensitive, p.givenSensitive()))
	for _, earlier := range p.past.standing { // the run may await their hooks, and show what those log
		p.maskAlso(manifest.SecretValues(diff.ObjectsIn(diff.HooksOf(earlier))))
	}
	if p.BeforeFix != nil {
		p.maskAlso(p.BeforeFix.Secrets)
	}
}

func (p *planning) maskAlso(secrets []string) {
	p.rendered.Secrets = manifest.ToMask(slices.Concat(p.rendered.Secrets, secrets), p.named, p.Run.Release,
		p.Run.Namespace)
}

func (p *planning) givenSensitive() []string {
	if p.input == nil {
		return nil
	}
	return p.input.Sensitive
}

// ownSensitive is the sensitive texts that the run was given, and those that it reuses from earlier revisions.
func (p *planning) ownSensitive() []string {
	if p.rendered.Record == nil {
		return nil
	}
	values := manifest.Scalars(p.rendered.Record.Config)
	reused := slices.DeleteFunc(slices.Clone(p.sensitive),
		func(text string) bool { return !slices.Contains(values, text) })
	return append(reused, p.givenSensitive()...)
}
