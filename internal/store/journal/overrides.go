package journal

import (
	"context"
	"slices"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/store/record"
)

// Override is one part of a release's input that a fix has changed. It is kept so that a later run, whose pipeline has
// not heard of the fix, does not put the old value back unasked.
type Override struct {
	// Path is a value's key, a chart's file, or a field of an object.
	Path string `json:"path"`
	// IsRendered is set if Path is a field of what a chart has rendered. That shows a fix inside a subchart, of which a
	// record has no files, and a fix that has been committed in another place.
	IsRendered bool `json:"isRendered,omitempty"`
	// Replaced and Fixed are digests of what was there before the fix and after it. One is empty if there was nothing.
	Replaced string `json:"replaced,omitempty"`
	Fixed    string `json:"fixed,omitempty"`
	By       string `json:"by"`
	Revision int    `json:"revision"`
}

// Fixed is what fixes have made of one input of a run.
type Fixed struct {
	Overrides []Override `json:"overrides,omitempty"`
	// ToCommit has the values of the run's fixes as masked YAML.
	ToCommit string `json:"toCommit,omitempty"`
}

// KeepFixed stores that of an input, beside that of the run's own: the run may not adopt the fix.
func (j *Journal) KeepFixed(input string, fixed Fixed) {
	j.Fixed = map[string]Fixed{j.State.Input: j.Fixed[j.State.Input]}
	j.Fixed[input] = fixed
}

// Overrides are those of the run's present input.
func (j *Journal) Overrides() []Override { return j.Fixed[j.State.Input].Overrides }

// ReadOverrides lists those of the given records' runs.
func (x RevisionIndex) ReadOverrides(
	ctx context.Context, cluster *kube.Cluster, namespace string, records []record.Head,
) ([]Override, error) {
	isWanted := func(head Head) bool {
		return head.hasOverrides &&
			slices.ContainsFunc(records, func(of record.Head) bool { return of.Run == head.Run })
	}
	return collect(ctx, x, cluster, namespace, isWanted, (*Journal).Overrides)
}
