package journal

import (
	"context"
	"errors"
	"slices"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/internal/store/record"
	"github.com/belay/belay/internal/util/parallel"
)

// KeepSensitive adds texts to those that the revision's readers must mask.
func (j *Journal) KeepSensitive(texts []string) {
	j.Sensitive = slices.Compact(slices.Sorted(slices.Values(slices.Concat(j.Sensitive, texts))))
}

// ReadSensitive lists the texts that must be masked in any revision that is kept. A record does not say where its
// values came from.
func (x RevisionIndex) ReadSensitive(ctx context.Context, cluster *kube.Cluster, namespace string) ([]string, error) {
	hasAny := func(head Head) bool { return head.hasSensitive }
	return collect(ctx, x, cluster, namespace, hasAny, func(j *Journal) []string { return j.Sensitive })
}

// ReadLeftovers lists the objects that earlier runs meant to prune, and did not.
func (x RevisionIndex) ReadLeftovers(
	ctx context.Context, cluster *kube.Cluster, namespace string,
) ([]object.Ref, error) {
	hasAny := func(head Head) bool { return head.HasLeftovers }
	return collect(ctx, x, cluster, namespace, hasAny, func(j *Journal) []object.Ref { return j.Leftovers })
}

// collect reads the wanted journals, and joins a part of each, oldest first. It passes over any that has just gone.
func collect[T any](
	ctx context.Context, x RevisionIndex, cluster *kube.Cluster, namespace string, isWanted func(Head) bool,
	part func(*Journal) []T,
) ([]T, error) {
	parts := make([][]T, len(x.Journals))
	err := parallel.Each(x.Journals, func(i int, head Head) error {
		if !isWanted(head) {
			return nil
		}
		j, err := head.Store(cluster, namespace).Read(ctx)
		if errors.Is(err, ErrGone) {
			return nil
		}
		if err == nil {
			parts[i] = part(j)
		}
		return err
	})
	return slices.Concat(parts...), err
}

// ReadUnchecked lists the objects that the given records' runs could not judge.
func (x RevisionIndex) ReadUnchecked(
	ctx context.Context, cluster *kube.Cluster, namespace string, records []record.Head,
) ([]object.Ref, error) {
	isWanted := func(head Head) bool {
		return slices.ContainsFunc(records, func(of record.Head) bool { return of.Run == head.Run })
	}
	unchecked := func(j *Journal) []object.Ref { return j.State.UncheckedByWait() }
	return collect(ctx, x, cluster, namespace, isWanted, unchecked)
}
