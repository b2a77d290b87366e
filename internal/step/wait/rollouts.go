package wait

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/rules/readiness"
	"github.com/belay/belay/internal/util/parallel"
)

// listRolloutsEvery bounds the requests while an operator's workload rolls out.
const listRolloutsEvery = 500 * time.Millisecond

// rollouts checks a changed custom resource's "ready" against the workloads that it owns. An operator that has just
// changed one often writes its next status from the old pods. A watch may be as far behind, so they are listed afresh.
type rollouts struct {
	cluster *kube.Cluster
	// settled is until when an operator may have written its status ahead of changing a workload.
	settled time.Time
	// begun has the workloads that were seen to roll out. Each counts until its new pods are ready.
	begun map[types.UID]bool
	// unfinished says what each owner is waited for, as of listed.
	unfinished map[types.UID]string
	listed     time.Time
}

func newRollouts(w Waiter) *rollouts {
	return &rollouts{cluster: w.Cluster, settled: w.Began.Add(w.Limits.Settle), begun: map[types.UID]bool{}}
}

func (j judged) mayHaveStartedRollout() bool {
	return j.Ready && j.live != nil && j.Before.Generation > 0 && j.live.GetGeneration() > j.Before.Generation
}

// correct is for a snapshot in which nothing else is late.
func (r *rollouts) correct(ctx context.Context, now snapshot, namespace string) error {
	namespaces := map[string]bool{}
	for _, j := range now.targets {
		if j.mayHaveStartedRollout() && j.live.GetNamespace() != "" {
			namespaces[j.live.GetNamespace()] = true
		}
	}
	holdsAny := slices.ContainsFunc(now.targets, func(j judged) bool {
		return j.mayHaveStartedRollout() && r.unfinished[j.live.GetUID()] != ""
	})
	if !holdsAny || time.Since(r.listed) >= listRolloutsEvery {
		if err := r.list(ctx, slices.Collect(maps.Keys(namespaces))); err != nil {
			return err
		}
	}
	for i, j := range now.targets {
		if !j.mayHaveStartedRollout() {
			continue
		}
		if detail := r.unfinished[j.live.GetUID()]; detail != "" {
			now.targets[i].Result = now.scene.StillRollingOut(j.live, detail)
			now.targets[i].label(namespace)
		}
	}
	return nil
}

// list passes over the kinds that the account may not read.
func (r *rollouts) list(ctx context.Context, namespaces []string) error {
	var queries []query
	for _, namespace := range namespaces {
		for _, kind := range []string{"Deployment", "StatefulSet", "DaemonSet"} {
			queries = append(queries, query{apiVersion: "apps/v1", kind: kind, namespace: namespace})
		}
	}
	var mu sync.Mutex
	r.unfinished, r.listed = map[types.UID]string{}, time.Now()
	return parallel.Each(queries, func(_ int, q query) error {
		from, err := sourceOf(ctx, r.cluster, q)
		if err != nil {
			return err
		}
		list, err := from.list(ctx, meta.ListOptions{})
		if apierrors.IsForbidden(err) {
			return nil
		}
		if err != nil {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		return apimeta.EachListItem(list, func(item runtime.Object) error {
			r.note(q.kind, item.(meta.Object))
			return nil
		})
	})
}

func (r *rollouts) note(kind string, workload meta.Object) {
	hasBegun := r.begun[workload.GetUID()] || readiness.IsRollingOut(workload)
	r.begun[workload.GetUID()] = hasBegun
	detail := "its " + kind + "/" + workload.GetName()
	switch result := readiness.ByOwnStatus(workload); {
	case hasBegun && !result.Ready:
		detail += " is still rolling out: " + result.Detail
	case !hasBegun && r.listed.Before(r.settled):
		detail += " may yet be changed"
	default:
		return
	}
	for _, owner := range workload.GetOwnerReferences() {
		r.unfinished[owner.UID] = detail
	}
}
