package wait

import (
	"cmp"
	"context"
	"slices"
	"time"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/belay/belay/internal/rules/health"
	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/internal/rules/readiness"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/util/logs"
)

const (
	mostOwnersRead = 500
	// readAgainAfter is when an owner that could not be read is asked for again.
	readAgainAfter = 5 * time.Second
	deepestOwner   = 6
	// longestTrace is how long results wait for owners to be read. After that, they do without what is not known yet.
	longestTrace = 2 * time.Second
)

// ownerTracer finds what custom resources own. Nothing lists that, so it goes up from the pods and the warnings that
// tell of trouble, and reads each owner on the way once. The observer's lock guards it.
type ownerTracer struct {
	// read fetches an object's owners in the background.
	read func(object.Ref, types.UID)
	// above has the owners of each object that has been asked for, and reading counts those still on their way.
	above        map[types.UID][]meta.OwnerReference
	reading      int
	readingSince time.Time
}

func newOwnerTracer(ctx context.Context, o *observer) *ownerTracer {
	t := &ownerTracer{above: map[types.UID][]meta.OwnerReference{}}
	t.read = func(ref object.Ref, uid types.UID) {
		live, err := o.cluster.Get(ctx, ref)
		logs.Dropped(ctx, "reading an owner", err) // the result stands without its pods
		o.change(func() {
			t.reading--
			if live != nil && live.GetUID() == uid {
				t.above[uid] = live.GetOwnerReferences()
			}
		})
		if err != nil && trouble.Classify(err).MayPass() {
			time.AfterFunc(readAgainAfter, func() { o.change(func() { delete(t.above, uid) }) })
		}
	}
	return t
}

// traceOwners fills in the scene's Owned, and reports whether that is as complete as it need be.
func (o *observer) traceOwners(scene *readiness.Scene) bool {
	custom := map[types.UID]bool{}
	for _, target := range o.targets {
		if live := o.feeds[target.query()].objects[target.Name]; live != nil && health.IsCustom(target.Ref) {
			custom[live.GetUID()] = true
		}
	}
	if len(custom) == 0 {
		return true
	}
	for _, pod := range troubledPods(scene) {
		if top, between := o.owners.trace(pod.Namespace, pod.OwnerReferences, custom, 0); top != "" {
			addOwned(scene, top, between, pod)
		}
	}
	for _, events := range scene.Events {
		about := events[0].InvolvedObject
		_, isAsked := o.owners.above[about.UID]
		leavesRoomForPods := isAsked || custom[about.UID] || len(o.owners.above) < mostOwnersRead/2
		if about.Kind == "Pod" || about.UID == "" || !leavesRoomForPods {
			continue
		}
		self := meta.OwnerReference{APIVersion: about.APIVersion, Kind: about.Kind, Name: about.Name, UID: about.UID}
		if top, between := o.owners.trace(about.Namespace, []meta.OwnerReference{self}, custom, 0); top != "" {
			addOwned(scene, top, between)
		}
	}
	return o.owners.reading == 0 || time.Since(o.owners.readingSince) > longestTrace
}

// troubledPods lists, by name, those that are not ready or have restarted.
func troubledPods(scene *readiness.Scene) (troubled []*core.Pod) {
	for _, pods := range scene.Pods {
		for _, pod := range pods {
			if pod.Status.Phase != core.PodSucceeded && (!readiness.IsReady(pod) || readiness.Restarts(pod) > 0) {
				troubled = append(troubled, pod)
			}
		}
	}
	slices.SortFunc(troubled, func(a, b *core.Pod) int { return cmp.Compare(a.Name, b.Name) })
	return troubled
}

func addOwned(scene *readiness.Scene, top types.UID, between []types.UID, pods ...*core.Pod) {
	owned := scene.Owned[top]
	owned.Pods = append(owned.Pods, pods...)
	owned.Others = slices.Compact(slices.Sorted(slices.Values(append(owned.Others, between...))))
	scene.Owned[top] = owned
}

// trace follows owners up to one of the wanted, as far as they are known. top is empty if it gets to none.
func (t *ownerTracer) trace(
	namespace string, owners []meta.OwnerReference, wanted map[types.UID]bool, depth int,
) (top types.UID, between []types.UID) {
	for _, owner := range owners {
		if wanted[owner.UID] {
			return owner.UID, nil
		}
		if depth == deepestOwner {
			continue
		}
		if top, between := t.trace(namespace, t.ownersOf(namespace, owner), wanted, depth+1); top != "" {
			return top, append(between, owner.UID)
		}
	}
	return "", nil
}

func (t *ownerTracer) ownersOf(namespace string, owned meta.OwnerReference) []meta.OwnerReference {
	if _, isAsked := t.above[owned.UID]; !isAsked && len(t.above) < mostOwnersRead {
		t.above[owned.UID] = nil
		if t.reading == 0 {
			t.readingSince = time.Now()
		}
		t.reading++
		go t.read(
			object.Ref{APIVersion: owned.APIVersion, Kind: owned.Kind, Namespace: namespace, Name: owned.Name},
			owned.UID,
		)
	}
	return t.above[owned.UID]
}
