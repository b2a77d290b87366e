package readiness

import (
	"fmt"
	"strings"

	core "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/util/text"
)

// workload is what Deployments, ReplicaSets, DaemonSets and StatefulSets all come down to.
type workload struct {
	// creator is the object whose events tell of pods that could not be created.
	creator types.UID
	// pods are of the current revision, and oldPods of earlier ones.
	pods    []*core.Pod
	oldPods []*core.Pod
	wanted  int32
	// complete and available are the workload's own word, from its status.
	complete  bool
	available int32
	// oldReplicas are the pods of earlier revisions that a Deployment still counts.
	oldReplicas int32
}

// judgeWorkload finds a workload ready once its status says so, and enough of its new pods are steady.
func (s *Scene) judgeWorkload(w workload) Result {
	v := Result{Owners: []types.UID{w.creator}}
	var steady, ready int32
	for _, pod := range w.pods {
		if pod.DeletionTimestamp != nil {
			continue
		}
		v.Pods = append(v.Pods, pod)
		if IsReady(pod) {
			ready++
		}
		if s.steady(pod) {
			steady++
		} else {
			v.Troubles = append(v.Troubles, s.diagnose(pod)...)
		}
	}
	if s.PodsHidden {
		steady = w.available
		ready = w.available
	}
	for _, pod := range w.oldPods {
		if IsReady(pod) {
			v.OldPods++
		}
	}
	v.Detail = fmt.Sprintf("%d of %d new pods ready", min(steady, w.wanted), w.wanted)
	v.Ready = w.complete && steady >= w.wanted
	switch {
	case v.Ready:
		v.Troubles = nil // an evicted pod may linger beside enough healthy ones
	case len(v.Troubles) > 0: // they say why
	case ready > steady:
		v.Detail += fmt.Sprintf(", %d settling", ready-steady)
	case steady >= w.wanted && w.oldReplicas > 0:
		v.Detail = fmt.Sprintf("waiting for %s to stop", text.Count(int(w.oldReplicas), "old pod"))
	case steady >= w.wanted:
		v.Detail = "its new pods are ready, but its rollout is not complete yet"
	case len(v.Pods) < int(w.wanted):
		v.Troubles = s.failedCreate(w.creator, v.Pods)
	}
	return v
}

// failedCreate explains pods that do not exist. A refusal from before the newest pod was created has passed.
func (s *Scene) failedCreate(creator types.UID, pods []*core.Pod) []trouble.Trouble {
	event := s.latestWarning(creator, hasReason("FailedCreate"))
	if event == nil {
		return nil
	}
	for _, pod := range pods {
		if pod.CreationTimestamp.After(LastSeen(event)) {
			return nil
		}
	}
	attempts := s.countWarnings(creator, hasReason("FailedCreate"))
	return []trouble.Trouble{withAttempts(cannotCreate(event.Message), attempts)}
}

func cannotCreate(message string) trouble.Trouble {
	if _, cause, named := strings.Cut(message, " is forbidden: "); named {
		message = cause // what comes before has a new pod name each time
	}
	return trouble.New(trouble.MayHeal, "FailedCreate", "pods cannot be created: %s", message)
}

// splitByRevision parts the pods whose label has the current value from the others.
func splitByRevision(pods []*core.Pod, label, current string) (fresh, old []*core.Pod) {
	for _, pod := range pods {
		if pod.Labels[label] == current {
			fresh = append(fresh, pod)
		} else {
			old = append(old, pod)
		}
	}
	return fresh, old
}
