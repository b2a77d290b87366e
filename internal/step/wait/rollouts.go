package wait

import (
	"context"
	"slices"
	"strings"
	"time"

	apps "k8s.io/api/apps/v1"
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

// rollouts checks the "ready" of the custom resources that the run has written against the workloads that they own.
// A watch may be behind an operator's status, so no wait ends but on a list that is from after it.
type rollouts struct {
	cluster *kube.Cluster
	// begun has the workloads that were seen to roll out. Each counts until its new pods are ready.
	begun     map[types.UID]bool
	workloads []listedKind
	listed    time.Time
}

type listedKind struct {
	query
	items       []meta.Object
	isForbidden bool
}

// correct is for a snapshot in which nothing else is late. namespace is the release's.
func (r *rollouts) correct(ctx context.Context, now snapshot, namespace string) error {
	var owners []*judged
	for i, j := range now.targets {
		if j.Ready && j.Namespace != "" && now.scene.IsRunsWork(j.Before, j.live) {
			owners = append(owners, &now.targets[i])
		}
	}
	if len(owners) == 0 {
		return nil
	}
	unfinished := r.unfinished(now.scene, owners)
	if len(unfinished) == 0 || time.Since(r.listed) >= listRolloutsEvery {
		if err := r.list(ctx, owners); err != nil {
			return err
		}
		unfinished = r.unfinished(now.scene, owners)
	}
	for owner, result := range unfinished {
		owner.Result = result
		owner.label(namespace)
	}
	return nil
}

func (r *rollouts) list(ctx context.Context, owners []*judged) error {
	r.workloads, r.listed = nil, time.Now()
	for _, owner := range owners {
		for _, kind := range []string{"ReplicaSet", "Deployment", "StatefulSet", "DaemonSet"} {
			q := query{apiVersion: "apps/v1", kind: kind, namespace: owner.Namespace}
			if !slices.ContainsFunc(r.workloads, func(l listedKind) bool { return l.query == q }) {
				r.workloads = append(r.workloads, listedKind{query: q})
			}
		}
	}
	return parallel.Each(r.workloads, func(i int, l listedKind) error {
		from, err := sourceOf(ctx, r.cluster, l.query)
		if err != nil {
			return err
		}
		list, err := from.list(ctx, meta.ListOptions{})
		r.workloads[i].isForbidden = apierrors.IsForbidden(err)
		if r.workloads[i].isForbidden {
			return nil
		}
		if err != nil {
			return err
		}
		return apimeta.EachListItem(list, func(item runtime.Object) error {
			r.workloads[i].items = append(r.workloads[i].items, item.(meta.Object))
			return nil
		})
	})
}

// unfinished judges the listed workloads by the pods that the wait watches.
func (r *rollouts) unfinished(watched *readiness.Scene, owners []*judged) map[*judged]readiness.Result {
	scene := *watched
	scene.ReplicaSets = map[types.UID][]*apps.ReplicaSet{}
	found := map[*judged]readiness.Result{}
	for _, l := range r.workloads {
		if l.kind == "ReplicaSet" { // a namespace's come before its Deployments
			scene.PodsHidden = watched.PodsHidden || l.isForbidden
			for _, set := range l.items {
				scene.Add(set)
			}
			continue
		}
		for _, workload := range l.items {
			owner := ownerAmong(owners, workload)
			if owner == nil || !r.begun[workload.GetUID()] && !scene.HasRollout(workload) {
				continue
			}
			r.begun[workload.GetUID()] = true
			if result := scene.Judge(workload); !result.Ready {
				result.Detail = "its " + l.kind + "/" + workload.GetName() + " is not ready: " + result.Detail
				found[owner] = result
			}
		}
	}
	return found
}

// ownerAmong returns nil for a workload that is being deleted, as well as for one that none of them owns.
func ownerAmong(owners []*judged, workload meta.Object) *judged {
	for _, reference := range workload.GetOwnerReferences() {
		at := slices.IndexFunc(owners, func(j *judged) bool { return j.live.GetUID() == reference.UID })
		if at >= 0 && workload.GetDeletionTimestamp() == nil {
			return owners[at]
		}
	}
	return nil
}

func (r *rollouts) warnings() []string {
	var kinds []string
	for _, l := range r.workloads {
		if l.isForbidden && l.kind != "ReplicaSet" && !slices.Contains(kinds, l.kind+"s") {
			kinds = append(kinds, l.kind+"s")
		}
	}
	if len(kinds) == 0 {
		return nil
	}
	return []string{"this account may not list " + strings.Join(kinds, " or ") +
		", so any that a custom resource owns were not checked"}
}
