// Package readiness judges whether an object is ready, and if not, why. It does no I/O:
// a verdict is a function of the object and of the Scene around it.
package readiness

import (
	"fmt"
	"time"

	apps "k8s.io/api/apps/v1"
	batch "k8s.io/api/batch/v1"
	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/belay/belay/internal/rules/trouble"
)

// The annotations by which an object changes how it is waited for.
const (
	WaitAnnotation      = "belay.dev/wait"
	ConditionAnnotation = "belay.dev/ready-condition"
)

// Verdict is how one object stands.
type Verdict struct {
	Ready  bool
	Detail string
	// Note says why there was no wait, where there might have been one.
	Note     string
	Troubles []trouble.Trouble
	// Pods and Owners are this rollout's, for evidence. OldPods counts the ready pods of earlier ones.
	Pods    []*core.Pod
	Owners  []types.UID
	OldPods int
}

// Scene is what surrounds the objects that are judged.
type Scene struct {
	Now    time.Time
	Settle time.Duration
	// ReplicaSets and Pods are filed under their controller, and Events under what they are about.
	ReplicaSets map[types.UID][]*apps.ReplicaSet
	Pods        map[types.UID][]*core.Pod
	Events      map[types.UID][]*core.Event
	// PodsHidden is set if pods or ReplicaSets may not be read. Verdicts then rest on the workload's own status.
	PodsHidden bool
	Contracts  map[schema.GroupKind]Contract
	// BindsLate holds the storage classes that wait for a first consumer.
	BindsLate map[string]bool
	Memory    *Memory
}

// NewScene is an empty scene.
func NewScene(now time.Time, settle time.Duration, memory *Memory) *Scene {
	return &Scene{
		Now: now, Settle: settle, Memory: memory, ReplicaSets: map[types.UID][]*apps.ReplicaSet{},
		Pods: map[types.UID][]*core.Pod{}, Events: map[types.UID][]*core.Event{},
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
func (s *Scene) Judge(o meta.Object) Verdict {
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
	return Verdict{Ready: true}
}

func isTask(o meta.Object) bool {
	switch o.(type) {
	case *batch.Job, *core.Pod:
		return true
	}
	return false
}

func isHook(o meta.Object) bool { return o.GetAnnotations()["helm.sh/hook"] != "" }

func waiting(format string, args ...any) Verdict {
	return Verdict{Detail: fmt.Sprintf(format, args...)}
}

func excused(note string) Verdict { return Verdict{Ready: true, Detail: "not waited for", Note: note} }

// unseen is the verdict on a status that is about an earlier generation, however healthy it looks.
func unseen() Verdict { return waiting("its controller has not seen the change yet") }

// warning is the latest warning about an object, among those that match, or nil.
func (s *Scene) warning(about types.UID, match func(*core.Event) bool) *core.Event {
	var latest *core.Event
	for _, event := range s.Events[about] {
		if event.Type == core.EventTypeWarning && match(event) && (latest == nil || !LastSeen(event).Before(LastSeen(latest))) {
			latest = event
		}
	}
	return latest
}

// failures counts the warnings about an object that match.
func (s *Scene) failures(about types.UID, match func(*core.Event) bool) int {
	total := 0
	for _, event := range s.Events[about] {
		if event.Type == core.EventTypeWarning && match(event) {
			total += Count(event)
		}
	}
	return total
}

func because(reason string) func(*core.Event) bool {
	return func(event *core.Event) bool { return event.Reason == reason }
}

func anyReason(*core.Event) bool { return true }

// Count is how often an event happened, in either of the API's two ways to say so.
func Count(event *core.Event) int {
	if event.Series != nil {
		return int(event.Series.Count)
	}
	return max(1, int(event.Count))
}

// LastSeen is when an event last happened.
func LastSeen(event *core.Event) time.Time {
	switch {
	case event.Series != nil:
		return event.Series.LastObservedTime.Time
	case !event.LastTimestamp.IsZero():
		return event.LastTimestamp.Time
	}
	return event.EventTime.Time
}
