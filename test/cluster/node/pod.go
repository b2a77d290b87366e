//go:build unix

package node

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
)

var podCount atomic.Uint32

// pod is one pod's life on the node. Its containers change status; publish derives the rest.
type pod struct {
	*node
	spec   *core.Pod
	mu     sync.Mutex
	status core.PodStatus
	// sidecarsStopped is set once a pod that has some may be said to have ended.
	sidecarsStopped bool
}

func (n *node) podChanged(ctx context.Context, spec *core.Pod) {
	if spec.DeletionTimestamp != nil {
		n.podGone(ctx, spec)
		go n.finishDeletion(ctx, spec)
		return
	}
	if _, known := n.pods[spec.UID]; !known {
		ctx, n.pods[spec.UID] = context.WithCancel(ctx)
		go (&pod{node: n, spec: spec}).run(ctx)
	}
}

func (n *node) podGone(_ context.Context, spec *core.Pod) {
	if cancel, known := n.pods[spec.UID]; known {
		cancel()
		delete(n.pods, spec.UID)
	}
}

// finishDeletion ends the pod in a terminal phase first, as the Job controller expects.
func (n *node) finishDeletion(ctx context.Context, spec *core.Pod) {
	pods := n.client.CoreV1().Pods(spec.Namespace)
	if phase := spec.Status.Phase; phase != core.PodSucceeded && phase != core.PodFailed {
		ended := spec.DeepCopy()
		ended.Status.Phase = core.PodFailed
		pods.UpdateStatus(ctx, ended, meta.UpdateOptions{}) // the update brings the pod here again
		return
	}
	atOnce := meta.DeleteOptions{GracePeriodSeconds: new(int64), Preconditions: &meta.Preconditions{UID: &spec.UID}}
	pods.Delete(ctx, spec.Name, atOnce)
}

func (p *pod) run(ctx context.Context) {
	now := meta.Now()
	number := podCount.Add(1)
	address := fmt.Sprintf("198.18.%d.%d", number/250%250, number%250+1) // a label only: nothing listens there
	p.status = core.PodStatus{StartTime: &now, HostIP: "127.0.0.1", PodIP: address, PodIPs: []core.PodIP{{IP: address}}}
	reason := "ContainerCreating"
	if len(p.spec.Spec.InitContainers) > 0 {
		reason = "PodInitializing"
	}
	p.status.InitContainerStatuses = waiting(p.spec.Spec.InitContainers, reason)
	p.status.ContainerStatuses = waiting(p.spec.Spec.Containers, reason)

	for problem := p.missingVolume(ctx); problem != ""; problem = p.missingVolume(ctx) {
		p.events.Event(p.spec, core.EventTypeWarning, "FailedMount", problem)
		p.change(ctx, func() {})
		if !sleep(ctx, time.Second) {
			return
		}
	}
	withPod, stopSidecars := context.WithCancel(ctx)
	var sidecars sync.WaitGroup
	p.runContainers(ctx, func(sidecar *container) { sidecars.Go(func() { sidecar.run(withPod) }) })
	stopSidecars()
	sidecars.Wait()
	p.change(ctx, p.markSidecarsStopped)
}

// markSidecarsStopped gives them the exit code of a process that SIGTERM has ended.
func (p *pod) markSidecarsStopped() {
	for i, spec := range p.spec.Spec.InitContainers {
		status := &p.status.InitContainerStatuses[i]
		if ended := status.State.Terminated; spec.RestartPolicy != nil && ended != nil {
			ended.ExitCode = 143
			ended.Reason = "Error"
		}
	}
	p.sidecarsStopped = true
}

// runContainers returns once all but the sidecars have ended for good.
func (p *pod) runContainers(ctx context.Context, startSidecar func(*container)) {
	for i, spec := range p.spec.Spec.InitContainers {
		c := &container{
			pod:    p,
			spec:   spec,
			status: &p.status.InitContainerStatuses[i],
			field:  "initContainers",
			policy: core.RestartPolicyOnFailure,
		}
		if spec.RestartPolicy != nil { // a sidecar
			c.policy = core.RestartPolicyAlways
			startSidecar(c)
			continue
		}
		if p.spec.Spec.RestartPolicy == core.RestartPolicyNever {
			c.policy = core.RestartPolicyNever
		}
		if !c.run(ctx) {
			return
		}
	}
	var mains sync.WaitGroup
	for i, spec := range p.spec.Spec.Containers {
		c := &container{
			pod:    p,
			spec:   spec,
			status: &p.status.ContainerStatuses[i],
			field:  "containers",
			policy: p.spec.Spec.RestartPolicy,
		}
		mains.Go(func() { c.run(ctx) })
	}
	mains.Wait()
}

func waiting(containers []core.Container, reason string) (statuses []core.ContainerStatus) {
	for _, c := range containers {
		statuses = append(statuses, core.ContainerStatus{Name: c.Name, Image: c.Image, Started: new(bool),
			State: core.ContainerState{Waiting: &core.ContainerStateWaiting{Reason: reason}}})
	}
	return statuses
}

// missingVolume checks pods with a shell container only: other pods may count on Secrets that a simulated Job never
// wrote.
func (p *pod) missingVolume(ctx context.Context) string {
	if !slices.ContainsFunc(p.spec.Spec.Containers, isShell) {
		return ""
	}
	for _, volume := range p.spec.Spec.Volumes {
		var err error
		if s := volume.Secret; s != nil && !isSet(s.Optional) {
			_, err = p.data(ctx, "secret", s.SecretName)
		} else if m := volume.ConfigMap; m != nil && !isSet(m.Optional) {
			_, err = p.data(ctx, "configmap", m.Name)
		}
		if err != nil {
			return fmt.Sprintf("MountVolume.SetUp failed for volume %q : %v", volume.Name, err)
		}
	}
	return ""
}

// data reads a Secret or a ConfigMap in the pod's namespace.
func (p *pod) data(ctx context.Context, kind, name string) (map[string]string, error) {
	if kind == "configmap" {
		found, err := p.client.CoreV1().ConfigMaps(p.spec.Namespace).Get(ctx, name, meta.GetOptions{})
		if err != nil {
			return nil, fmt.Errorf("configmap %q not found", name)
		}
		return found.Data, nil
	}
	found, err := p.client.CoreV1().Secrets(p.spec.Namespace).Get(ctx, name, meta.GetOptions{})
	if err != nil {
		return nil, fmt.Errorf("secret %q not found", name)
	}
	values := map[string]string{}
	for key, value := range found.Data {
		values[key] = string(value)
	}
	return values, nil
}

// change edits container statuses under the lock, then publishes the pod's status.
func (p *pod) change(ctx context.Context, edit func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	edit()
	var uninitialized, unready []string
	var pending, ended, failed int
	awaitsSidecar := false
	for i, c := range p.status.InitContainerStatuses {
		isSidecar := p.spec.Spec.InitContainers[i].RestartPolicy != nil
		awaitsSidecar = awaitsSidecar || isSidecar && !p.sidecarsStopped
		if isSidecar && !c.Ready {
			unready = append(unready, c.Name)
		}
		if done := c.State.Terminated; !isSidecar && (done == nil || done.ExitCode != 0) {
			uninitialized = append(uninitialized, c.Name)
			if done != nil && p.spec.Spec.RestartPolicy == core.RestartPolicyNever {
				failed++
			}
		}
	}
	initFailed := failed > 0
	for _, c := range p.status.ContainerStatuses {
		if !c.Ready {
			unready = append(unready, c.Name)
		}
		if done := c.State.Terminated; done != nil && !restarts(p.spec.Spec.RestartPolicy, done.ExitCode) {
			ended++
			failed += min(1, int(done.ExitCode))
		} else if c.State.Waiting != nil && c.LastTerminationState.Terminated == nil {
			pending++
		}
	}
	unreadyReason := "ContainersNotReady"
	switch all := ended == len(p.status.ContainerStatuses); {
	case awaitsSidecar && pending == 0:
		p.status.Phase = core.PodRunning
	case awaitsSidecar:
		p.status.Phase = core.PodPending
	case initFailed, all && failed > 0:
		p.status.Phase = core.PodFailed
		unreadyReason = "PodFailed"
	case all:
		p.status.Phase = core.PodSucceeded
		unreadyReason = "PodCompleted"
	case pending > 0:
		p.status.Phase = core.PodPending
	default:
		p.status.Phase = core.PodRunning
	}
	p.setCondition(core.PodInitialized, "ContainersNotInitialized", "incomplete", uninitialized)
	p.setCondition(core.PodReady, unreadyReason, "unready", unready)
	p.setCondition(core.ContainersReady, unreadyReason, "unready", unready)
	p.setCondition(core.PodScheduled, "", "", nil)
	p.status.QOSClass = p.spec.Status.QOSClass
	p.status.ObservedGeneration = p.spec.Generation
	patch, _ := json.Marshal([]map[string]any{
		{"op": "test", "path": "/metadata/uid", "value": p.spec.UID},
		{"op": "replace", "path": "/status", "value": p.status},
	})
	pods := p.client.CoreV1().Pods(p.spec.Namespace)
	pods.Patch(ctx, p.spec.Name, types.JSONPatchType, patch, meta.PatchOptions{}, "status")
}

func (p *pod) setCondition(kind core.PodConditionType, reason, adjective string, culprits []string) {
	next := core.PodCondition{Type: kind, Status: core.ConditionTrue, LastTransitionTime: meta.Now()}
	if len(culprits) > 0 {
		next.Status = core.ConditionFalse
		next.Reason = reason
		if strings.HasPrefix(reason, "Containers") {
			next.Message = fmt.Sprintf("containers with %s status: [%s]", adjective, strings.Join(culprits, " "))
		}
	}
	i := slices.IndexFunc(p.status.Conditions, func(c core.PodCondition) bool { return c.Type == kind })
	if i < 0 {
		p.status.Conditions = append(p.status.Conditions, next)
		return
	}
	if p.status.Conditions[i].Status == next.Status {
		next.LastTransitionTime = p.status.Conditions[i].LastTransitionTime
	}
	p.status.Conditions[i] = next
}

func restarts(policy core.RestartPolicy, exitCode int32) bool {
	return policy == core.RestartPolicyAlways || policy == core.RestartPolicyOnFailure && exitCode != 0
}

func isSet(flag *bool) bool { return flag != nil && *flag }

func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
