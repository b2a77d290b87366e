// Package readiness decides whether an object is ready and, if it is not, finds the cause. It does no I/O. The result
// depends only on the object and on a Scene, which has the related pods and events.
package readiness

import (
	"cmp"
	"time"

	apps "k8s.io/api/apps/v1"
	batch "k8s.io/api/batch/v1"
	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/belay/belay/internal/rules/health"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/trouble"
)

// The annotations by which an object changes how it is waited for.
const (
	WaitAnnotation      = "belay.dev/wait"
	ConditionAnnotation = "belay.dev/ready-condition"
)

// Result says whether one object is ready, and what is wrong with it.
type Result struct {
	Ready  bool
	Detail string
	// Note says why there was no wait, where there might have been one.
	Note string
	// Unchecked is set, beside Ready, for a status that cannot be judged. Such an object holds no run.
	Unchecked bool
	// Patience is set for a status that may never be written. A wait gives it that long, and then calls it unchecked.
	Patience time.Duration
	Troubles []trouble.Trouble
	// Pods and Owners are this rollout's, for evidence. OldPods counts the ready pods of earlier ones.
	Pods    []*core.Pod
	Owners  []types.UID
	OldPods int
}

// Scene is a snapshot of all that a result depends on besides the object itself: pods, events and the time.
type Scene struct {
	Now time.Time
	// Settle is how long a container with no readiness probe must stay up.
	Settle time.Duration
	// ReplicaSets and Pods are filed under their controller, and Events under what they are about.
	ReplicaSets map[types.UID][]*apps.ReplicaSet
	Pods        map[types.UID][]*core.Pod
	Events      map[types.UID][]*core.Event
	// PodsHidden is set if pods or ReplicaSets may not be read. Results then rest on the workload's own status.
	PodsHidden   bool
	EventsHidden bool
	Contracts    map[schema.GroupKind]Contract
	// Rules read custom resources, and Owned has what each of those owns, directly or not, that may tell of trouble.
	Rules *health.Rules
	Owned map[types.UID]Owned
	// Began is when the wait began, and RunStarted when its run did. They are zero for a single look.
	Began, RunStarted time.Time
	// BindsLate holds the storage classes that wait for a first consumer.
	BindsLate map[string]bool
	Memory    *Memory
}

// Owned is what one custom resource owns.
type Owned struct {
	Pods []*core.Pod
	// Others are the objects between it and its pods, and those with warnings.
	Others []types.UID
}

// NewScene is an empty scene.
func NewScene(now time.Time, settle time.Duration, memory *Memory) *Scene {
	return &Scene{
		Now:         now,
		Settle:      settle,
		Memory:      memory,
		ReplicaSets: map[types.UID][]*apps.ReplicaSet{},
		Pods:        map[types.UID][]*core.Pod{},
		Events:      map[types.UID][]*core.Event{},
		Owned:       map[types.UID]Owned{},
	}
}

// Add files a pod, a ReplicaSet or an event.
func (s *Scene) Add(o meta.Object) {
	var owner types.UID
	if controller := meta.GetControllerOfNoCopy(o); controller != nil {
		owner = controller.UID
	}
	switch o := o.(type) {
	case *core.Pod:
		s.Pods[owner] = append(s.Pods[owner], o)
	case *apps.ReplicaSet:
		s.ReplicaSets[owner] = append(s.ReplicaSets[owner], o)
	case *core.Event:
		s.Events[o.InvolvedObject.UID] = append(s.Events[o.InvolvedObject.UID], o)
	}
}

// Judge picks the rule for the object's kind.
func (s *Scene) Judge(o meta.Object) Result {
	if o.GetDeletionTimestamp() != nil && !isTask(o) {
		return waiting("it is being deleted")
	}
	switch o := o.(type) {
	case *apps.Deployment:
		return s.deployment(o)
	case *apps.StatefulSet:
		return s.statefulSet(o)
	case *apps.DaemonSet:
		return s.daemonSet(o)
	case *apps.ReplicaSet:
		return s.replicaSet(o)
	case *core.ReplicationController:
		return s.replicationController(o)
	case *batch.Job:
		return s.job(o)
	case *core.Pod:
		return s.barePod(o)
	case *core.PersistentVolumeClaim:
		return s.claim(o)
	case *core.Service:
		return s.service(o)
	case *unstructured.Unstructured:
		return s.generic(o)
	}
	return Result{Ready: true}
}

// isTask reports whether the object runs to an end, so that its result counts even while it is being deleted.
func isTask(o meta.Object) bool {
	switch o.(type) {
	case *batch.Job, *core.Pod:
		return true
	}
	return false
}

func isHook(o meta.Object) bool { return o.GetAnnotations()["helm.sh/hook"] != "" }

func waiting(detail string) Result {
	return Result{Detail: detail}
}

// notWaitedFor is the result on an object that waiting would not make ready, and that is meant to be so.
func notWaitedFor(note string) Result {
	return Result{Ready: true, Detail: "not waited for", Note: note}
}

// troubled is the result on an object with one thing wrong.
func troubled(detail string, t trouble.Trouble) Result {
	return Result{Detail: detail, Troubles: []trouble.Trouble{t}}
}

// notObserved is the result on a status that is about an earlier generation, however healthy it looks.
func notObserved() Result { return waiting("its controller has not seen the change yet") }

// Waits reports whether an object, as it is applied, has anything to wait for.
func Waits(o manifest.Object) bool {
	ref := manifest.RefOf(o)
	if manifest.Annotation(o, WaitAnnotation) == "false" || ref.IsPassive() {
		return false
	}
	if ref.Is("", "Service") {
		return manifest.String(o.Object, "spec", "type") == "LoadBalancer"
	}
	return true
}

// Expires reports whether an object is removed some time after its work is done.
func Expires(o manifest.Object) bool {
	return manifest.Map(o.Object, "spec")["ttlSecondsAfterFinished"] != nil
}

// RunsOnce reports whether an object does its work and then ends, so that to create it again repeats that work.
func RunsOnce(o manifest.Object) bool {
	ref := manifest.RefOf(o)
	serves := ref.Is("", "Pod") && cmp.Or(manifest.String(o.Object, "spec", "restartPolicy"), "Always") == "Always"
	return ref.IsTask() && !serves || Expires(o)
}

// notReady is the result on an object that is not ready, with its latest warning as the likely cause.
func (s *Scene) notReady(o meta.Object, reason, detail string) Result {
	t := trouble.New(trouble.Slow, reason, "%s", detail)
	if event := s.latestWarning(o.GetUID(), anyReason); event != nil {
		t.Message += ": " + event.Message
	}
	return troubled(detail, t)
}
