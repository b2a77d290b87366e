package planner

import (
	"context"
	"slices"

	"github.com/belay/belay/internal/plan/diff"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/secrets"
	"github.com/belay/belay/internal/util/parallel"
)

// findSecrets begins the run's mask. objects are all that it brings.
func (p *planning) findSecrets(objects []manifest.Object) {
	p.named = slices.Concat(objects, diff.ObjectsIn(diff.HooksOf(p.rendered.Record))) // of other events too
	found := slices.Concat(secrets.In(p.named), p.sensitive, p.givenSensitive(), secrets.InValues(p.subject().Config))
	for _, earlier := range p.past.standing { // the run may await their hooks, and show what those log
		found = slices.Concat(found, secrets.In(diff.ObjectsIn(diff.HooksOf(earlier))),
			secrets.InValues(earlier.Config))
	}
	if p.BeforeFix != nil {
		found = append(found, p.BeforeFix.Secrets...)
	}
	p.maskAlso(found)
}

// readOutsideSecrets starts to read the Secrets that the release's pods refer to, and returns the function that adds
// them to the mask, with those that the templates have looked up. Only values that show in the release or in the given
// live objects are added, since the mask is stored, and must not become a copy of other people's Secrets.
func (p *planning) readOutsideSecrets(ctx context.Context) (mask func(live []manifest.Object)) {
	references := secrets.OutsideOf(p.named, p.Run.Namespace)
	read := parallel.Begin(func() ([]string, error) {
		found, _ := p.Cluster.ReadSecrets(ctx, references) // a Secret may be made later, by a hook or an operator
		return found, nil
	})
	return func(live []manifest.Object) {
		referred, _ := read()
		shown := []any{p.subject().Info.Notes}
		for _, o := range slices.Concat(p.named, live) {
			if o != nil {
				shown = append(shown, o.Object)
			}
		}
		outside := secrets.Shown(slices.Concat(referred, p.lookedUp), shown...)
		p.maskAlso(slices.Concat(secrets.In(live), outside))
		p.shownSecrets = secrets.Shown(p.lookedUp, shown...)
	}
}

func (p *planning) maskAlso(found []string) {
	found = slices.Concat(p.rendered.Secrets, found)
	p.rendered.Secrets = secrets.ToMask(found, p.named, p.Run.Release, p.Run.Namespace)
}

func (p *planning) givenSensitive() []string {
	if p.input == nil {
		return nil
	}
	return p.input.Sensitive
}

// ownSensitive is the sensitive texts that the run was given or has looked up, and those that it reuses from earlier
// revisions.
func (p *planning) ownSensitive() []string {
	if p.rendered.Record == nil {
		return nil
	}
	values := manifest.Scalars(p.rendered.Record.Config)
	reused := slices.DeleteFunc(slices.Clone(p.sensitive),
		func(text string) bool { return !slices.Contains(values, text) })
	ofOwnSecrets := secrets.In(p.named) // which any reader of the record knows
	lookedUp := slices.DeleteFunc(p.shownSecrets, func(text string) bool { return slices.Contains(ofOwnSecrets, text) })
	return slices.Concat(reused, p.givenSensitive(), lookedUp)
}
