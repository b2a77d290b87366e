package wait

import (
	"context"
	"fmt"
	"slices"
	"strings"

	batch "k8s.io/api/batch/v1"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/rules/readiness"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// lookOnce judges the targets as they stand at this moment.
func lookOnce(ctx context.Context, cluster *kube.Cluster, state run.State, targets []Target) (look, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	observer := start(ctx, cluster, state, targets)
	for {
		l := observer.look()
		switch {
		case l.current:
			return l, nil
		case len(l.faults) > 0:
			return l, l.faults[0]
		}
		select {
		case <-ctx.Done():
			return l, ctx.Err()
		case <-observer.changed:
		}
	}
}

// Now says how objects stand at this moment. It says nothing if they cannot be read.
func Now(ctx context.Context, cluster *kube.Cluster, state run.State, targets []Target) []release.Standing {
	l, _ := lookOnce(ctx, cluster, state, targets) // a look that has failed judges nothing
	var now []release.Standing
	for _, j := range l.all {
		// Only the reason is shown: a message could hold a secret, and masking needs the whole bundle.
		detail := j.Detail
		if len(j.Troubles) > 0 {
			detail = fmt.Sprintf("%s (%s)", j.Detail, j.Troubles[0].Reason)
			if strings.HasPrefix(j.Troubles[0].Message, j.Detail) {
				detail = j.Troubles[0].Reason
			}
		}
		now = append(now, release.Standing{Object: j.Label(state.Namespace), Ready: j.Ready, Detail: text.Line(detail, 300)})
	}
	return now
}

// CannotStart reports whether a Job or a Pod is known to have started no container, and something keeps it from doing so.
func CannotStart(ctx context.Context, cluster *kube.Cluster, state run.State, task Target) (bool, error) {
	l, err := lookOnce(ctx, cluster, state, []Target{task})
	if err != nil {
		return false, err
	}
	j := l.all[0]
	return task.IsTask() && j.live != nil && !l.scene.PodsHidden && !j.hasStarted() && len(j.Troubles) > 0, nil
}

// hasStarted reports whether a task has done any work.
func (j judged) hasStarted() bool {
	job, isJob := j.live.(*batch.Job)
	return j.Ready || isJob && job.Status.Failed+job.Status.Succeeded > 0 || slices.ContainsFunc(j.Pods, readiness.HasStarted)
}
