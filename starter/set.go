package starter

import (
	"cmp"
	"context"

	"github.com/belay/belay/internal/set"
	"github.com/belay/belay/release"
)

// Apply deploys the releases of some BelayRelease files, each after those that it depends on. It returns once each is
// deployed or waits for a person. Neither is an error: look at the phase. Calling it again continues, on any machine.
//
// Files that are bound to be refused give a [*RefusedError] before anything is changed. each may be nil. Otherwise it
// is passed each status on the way, one at a time. Cancelling ctx starts no further run, and leaves the others going.
func (c *Client) Apply(
	ctx context.Context, spec release.SetSpec, each func(release.SetStatus),
) (release.SetStatus, error) {
	return c.onSet(spec, func(s *set.Set) (release.SetStatus, error) { return s.Apply(ctx, orIgnore(each)) })
}

// PlanApply says what Apply would do, with a diff for each object. It writes nothing and starts no engine.
// Beside a [*RefusedError], the status has what could be worked out.
func (c *Client) PlanApply(ctx context.Context, spec release.SetSpec) (release.SetStatus, error) {
	return c.onSet(spec, func(s *set.Set) (release.SetStatus, error) { return s.Plan(ctx) })
}

// ApproveSet approves the plan that Apply has left for these files, and any of their runs that awaits approval. It then
// continues as Apply does, but deploys only what has been approved. Set answer.Hold to the ID of the proposal that you
// looked at, or the approval is for the one that is open now.
func (c *Client) ApproveSet(
	ctx context.Context, spec release.SetSpec, answer release.Answer, each func(release.SetStatus),
) (release.SetStatus, error) {
	return c.onSet(spec, func(s *set.Set) (release.SetStatus, error) { return s.Approve(ctx, answer, orIgnore(each)) })
}

// AbortSet turns down all that ApproveSet could approve. It ends no other run.
func (c *Client) AbortSet(ctx context.Context, spec release.SetSpec, answer release.Answer) (release.SetStatus, error) {
	return c.onSet(spec, func(s *set.Set) (release.SetStatus, error) { return s.Abort(ctx, answer) })
}

// AbortProposed turns down one release's part of a set's plan, with no file. It reports whether there was one.
func (c *Client) AbortProposed(ctx context.Context, namespace, name string, answer release.Answer) (bool, error) {
	namespace, err := c.resolve(namespace, name)
	if err != nil {
		return false, err
	}
	wasProposed, err := set.AbortProposed(ctx, c.runs, namespace, name, answer)
	return wasProposed, translate(err)
}

// Proposed lists the releases whose plan awaits approval as a part of a set. They have no run yet.
func (c *Client) Proposed(ctx context.Context, namespace string) ([]release.Revision, error) {
	rows, err := set.Proposed(ctx, c.runs.Cluster, c.scope(namespace))
	return rows, translate(err)
}

// Proposals lists each release's part of the plans that Apply has left, with its diffs and any answer. The namespace
// may be [AllNamespaces]. Beside an error, it returns what could be read.
func (c *Client) Proposals(ctx context.Context, namespace string) ([]release.ProposedRelease, error) {
	parts, err := set.Stored(ctx, c.runs.Cluster, c.scope(namespace))
	return parts, translate(err)
}

// AnswerProposals approves or aborts parts of a plan, as Proposals has given them, with no files. It deploys nothing
// itself: an Apply that is waiting does that, or else the next one.
func (c *Client) AnswerProposals(
	ctx context.Context, parts []release.ProposedRelease, action release.Action, answer release.Answer,
) error {
	return translate(set.AnswerStored(ctx, c.runs, parts, action, answer))
}

func (c *Client) onSet(spec release.SetSpec, do func(*set.Set) (release.SetStatus, error)) (release.SetStatus, error) {
	spec.Namespace = cmp.Or(spec.Namespace, c.namespace)
	s, err := set.New(c.runs, c.config.loader(), spec)
	if err != nil {
		return release.SetStatus{}, translate(err)
	}
	status, err := do(s)
	return status, translate(err)
}

func orIgnore(each func(release.SetStatus)) func(release.SetStatus) {
	if each == nil {
		return func(release.SetStatus) {}
	}
	return each
}
