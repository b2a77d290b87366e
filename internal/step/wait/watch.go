package wait

import (
	"context"
	"slices"
	"time"

	apps "k8s.io/api/apps/v1"
	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/belay/belay/internal/rules/health"
	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/internal/rules/readiness"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/util/text"
)

// Baseline is how the pods stood when a watch began. It outlasts the watch, so that one which takes over can tell what
// has happened in between.
type Baseline struct {
	// Since is by the API server's clock.
	Since time.Time `json:"since"`
	// Restarts has the count of each pod that had any. It is nil if nobody looked at that time, and the times at which
	// containers have ended must tell.
	Restarts map[types.UID]int32 `json:"restarts,omitzero"`
}

// Watch follows objects that have been seen ready, and tells when one goes bad.
type Watch struct {
	waiting  *waiting
	observer *observer
	baseline Baseline
	// wasReady has the pods that were seen ready.
	wasReady map[types.UID]bool
	// readyAt has the generation at which each object was last seen ready.
	readyAt map[object.Key]int64
	// unsteadySince is since when some workload has been short of pods for no fault of its own.
	unsteadySince time.Time
}

// Finding is what one look shows.
type Finding struct {
	// Seen is set if the look is up to date, and Steady if it has found all ready.
	Seen, Steady bool
	// Troubles says why not, where that is known.
	Troubles []trouble.Trouble
	// Mask hides the secrets that the troubles may have.
	Mask text.Mask
	// Unchecked are the objects whose status cannot be judged, and Warnings say what could not be read.
	Unchecked []object.Ref
	Warnings  []string
	// Failure is set, with all its evidence, once an object has gone bad.
	Failure *Ending
}

// Watch starts following the targets, until ctx ends. With a zero baseline, its first look makes one.
func (w Waiter) Watch(ctx context.Context, targets []Target, baseline Baseline) *Watch {
	w.Limits.Settle = 0
	w.Began = time.Time{}
	return &Watch{
		waiting:  newWaiting(w),
		observer: w.observe(ctx, targets),
		baseline: baseline,
		readyAt:  map[object.Key]int64{},
		wasReady: map[types.UID]bool{},
	}
}

// Baseline is zero until the first look that is up to date.
func (w *Watch) Baseline() Baseline { return w.baseline }

// Look says how the targets stand.
func (w *Watch) Look(ctx context.Context) Finding {
	now := w.observer.snapshot()
	if !now.current {
		return Finding{Troubles: now.readErrors, Mask: w.waiting.Mask}
	}
	if w.baseline.Since.IsZero() {
		w.takeBaseline(now)
	}
	finding := Finding{Seen: true, Steady: true, Unchecked: now.unchecked(), Warnings: w.waiting.warnings(now)}
	if now.scene.PodsHidden {
		finding.Warnings = append(
			finding.Warnings,
			"this account may not read pods, so a quick restart may have gone unseen",
		)
	}
	var bad []judged
	for _, j := range now.targets {
		j = w.strictly(j)
		if harm, isHarmed := w.harmTo(j, now.scene.PodsHidden); isHarmed {
			j.Ready = false
			j.Troubles = append(j.Troubles, w.explained(harm, j))
			bad = append(bad, j)
		}
		finding.Steady = finding.Steady && j.Ready
		finding.Troubles = append(finding.Troubles, j.Troubles...)
	}
	if finding.Steady {
		w.unsteadySince = time.Time{}
	} else if w.unsteadySince.IsZero() {
		w.unsteadySince = time.Now()
	}
	w.noteReadyPods(now)
	finding.Mask = w.waiting.masks.forMessages(ctx, now.targets)
	if len(bad) > 0 {
		w.waiting.late = bad
		finding.Failure = new(w.waiting.giveUp(ctx, trouble.Pause, finding.Troubles, now))
	}
	return finding
}

func (w *Watch) takeBaseline(now snapshot) {
	w.baseline = Baseline{Since: w.waiting.Cluster.Now(), Restarts: map[types.UID]int32{}}
	for _, j := range now.targets {
		for _, pod := range j.Pods {
			if restarts := readiness.Restarts(pod); restarts > 0 {
				w.baseline.Restarts[pod.UID] = restarts
			}
		}
	}
}

func (w *Watch) noteReadyPods(now snapshot) {
	for _, pods := range now.scene.Pods {
		for _, pod := range pods {
			if readiness.IsReady(pod) {
				w.wasReady[pod.UID] = true
			}
		}
	}
}

// strictly takes back what a wait lets pass: a status that was good and can no longer be read, and a workload that has
// been scaled to zero against its manifest.
func (w *Watch) strictly(j judged) judged {
	_, wasReady := w.readyAt[j.Key()]
	switch {
	case j.Unchecked && wasReady:
		j.Ready = false
	case j.HasReplicas && isScaledToZero(j.live):
		j.Ready = false
		j.Detail = "it has been scaled to zero"
	case j.Ready && !j.Unchecked && j.live != nil:
		w.readyAt[j.Key()] = j.live.GetGeneration()
	}
	return j
}

func isScaledToZero(live meta.Object) bool {
	switch live := live.(type) {
	case *apps.Deployment:
		return ptr.Deref(live.Spec.Replicas, 1) == 0
	case *apps.StatefulSet:
		return ptr.Deref(live.Spec.Replicas, 1) == 0
	case *apps.ReplicaSet:
		return ptr.Deref(live.Spec.Replicas, 1) == 0
	case *core.ReplicationController:
		return ptr.Deref(live.Spec.Replicas, 1) == 0
	default:
		return false
	}
}

// harmTo says how an object has gone bad, if it has.
func (w *Watch) harmTo(j judged, podsHidden bool) (harm trouble.Trouble, isHarmed bool) {
	for _, pod := range j.Pods {
		if harm, isHarmed := w.harmToPod(pod); isHarmed {
			harm.Pod = "Pod/" + pod.Name
			return harm, true
		}
	}
	graceIsOver := !w.unsteadySince.IsZero() && time.Since(w.unsteadySince) >= w.waiting.Limits.Grace
	// With no pods to look at, a workload that nobody has scaled or changed is taken to have lost one by a crash.
	looksLikeCrash := podsHidden && j.Key().Group == "apps" && j.live != nil &&
		j.live.GetGeneration() == w.readyAt[j.Key()]
	if j.Ready || j.mayBeAdjusting() && !graceIsOver && !looksLikeCrash {
		return harm, false
	}
	return trouble.New(trouble.Final, "LostReadiness", "it is no longer ready (%s)", j.Detail), true
}

// mayBeAdjusting reports whether an object may be unready for no fault of its own: a workload that is scaling up or
// whose node is being drained, or a custom resource that is being reconciled.
func (j judged) mayBeAdjusting() bool {
	if j.live == nil {
		return false
	}
	saysItFails := func(t trouble.Trouble) bool { return t.Kind == trouble.Final || t.Lasting }
	return j.Key().Group == "apps" || health.IsCustom(j.Ref) && !slices.ContainsFunc(j.Troubles, saysItFails)
}

// harmToPod passes over a pod that is going or has been evicted, since its workload's count tells of that.
func (w *Watch) harmToPod(pod *core.Pod) (harm trouble.Trouble, isHarmed bool) {
	isLive := pod.DeletionTimestamp == nil && pod.Status.Phase != core.PodFailed &&
		pod.Status.Phase != core.PodSucceeded
	switch {
	case !isLive || pod.Spec.RestartPolicy != core.RestartPolicyAlways:
		return harm, false
	case w.hasRestarted(pod):
		return trouble.New(trouble.Final, "Restarted", "a container has ended since it was ready"), true
	case pod.Status.Phase == core.PodRunning && w.hasLostReadiness(pod):
		return trouble.New(trouble.Final, "LostReadiness", "a pod has lost its readiness"), true
	default:
		return harm, false
	}
}

// explained adds to a harm its object, and what else is known to be wrong with that.
func (w *Watch) explained(harm trouble.Trouble, j judged) trouble.Trouble {
	harm.Object = j.Label(w.waiting.Run.Namespace)
	if len(j.Troubles) > 0 {
		harm.Message += ": " + j.Troubles[0].Message
		harm.ErrorCode = j.Troubles[0].ErrorCode
	}
	return harm
}

func (w *Watch) hasRestarted(pod *core.Pod) bool {
	if w.baseline.Restarts != nil && readiness.Restarts(pod) > w.baseline.Restarts[pod.UID] {
		return true
	}
	return slices.ContainsFunc(readiness.LastingContainers(pod), func(status core.ContainerStatus) bool {
		last := status.LastTerminationState.Terminated
		endedSince := w.baseline.Restarts == nil && last != nil && last.FinishedAt.After(w.baseline.Since)
		return status.State.Terminated != nil || endedSince
	})
}

// hasLostReadiness also finds a loss that was over before this watch began.
func (w *Watch) hasLostReadiness(pod *core.Pod) bool {
	if w.wasReady[pod.UID] {
		return !readiness.IsReady(pod)
	}
	const roundedOff = 2 * time.Second // the times are in whole seconds, and from two clocks
	wasThere := pod.CreationTimestamp.Time.Before(w.baseline.Since.Add(-roundedOff))
	return wasThere && slices.ContainsFunc(pod.Status.Conditions, func(c core.PodCondition) bool {
		return c.Type == core.PodReady && c.LastTransitionTime.After(w.baseline.Since.Add(roundedOff))
	})
}
