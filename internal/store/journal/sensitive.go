package journal

import (
	"context"
	"errors"
	"slices"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/util/parallel"
)

// KeepSensitive adds texts to those that the revision's readers must mask.
func (j *Journal) KeepSensitive(texts []string) {
	j.Sensitive = slices.Compact(slices.Sorted(slices.Values(slices.Concat(j.Sensitive, texts))))
}

// ReadSensitive lists the texts that must be masked in any revision that is kept. A record does not say where its
// values came from.
func (x RevisionIndex) ReadSensitive(ctx context.Context, cluster *kube.Cluster, namespace string) ([]string, error) {
	texts := make([][]string, len(x.Journals))
	err := parallel.Each(x.Journals, func(i int, head Head) error {
		if !head.hasSensitive {
			return nil
		}
		j, err := head.Store(cluster, namespace).Read(ctx)
		if errors.Is(err, ErrGone) {
			return nil
		}
		if err == nil {
			texts[i] = j.Sensitive
		}
		return err
	})
	return slices.Concat(texts...), err
}
