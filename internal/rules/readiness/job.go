package readiness

import (
	"fmt"
	"slices"

	batch "k8s.io/api/batch/v1"
	core "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
)

func jobCondition(job *batch.Job, kinds ...batch.JobConditionType) *batch.JobCondition {
	for i, condition := range job.Status.Conditions {
		if condition.Status == core.ConditionTrue && slices.Contains(kinds, condition.Type) {
			return &job.Status.Conditions[i]
		}
	}
	return nil
}

// job is ready when it is complete, and not when it has merely started.
func (s *Scene) job(job *batch.Job) Result {
	if jobCondition(job, batch.JobComplete) != nil {
		return Result{Ready: true, Detail: "complete", Pods: s.Pods[job.UID]}
	}
	// FailureTarget comes before the pods are deleted, and so while there is still something to collect.
	failed := jobCondition(job, batch.JobFailureTarget, batch.JobFailed)
	if failed == nil && ptr.Deref(job.Spec.Suspend, false) {
		return suspended(job)
	}
	v := s.runningJob(job)
	if failed != nil {
		v.Detail = "failed"
		v.Troubles = []trouble.Trouble{jobFailure(job, failed, v.Troubles)}
	}
	return v
}

// runningJob judges a Job by its pods, the newest first.
func (s *Scene) runningJob(job *batch.Job) Result {
	v := Result{Detail: "running", Pods: slices.Clone(s.Pods[job.UID])}
	slices.SortFunc(v.Pods, func(a, b *core.Pod) int { return b.CreationTimestamp.Compare(a.CreationTimestamp.Time) })
	hasLivePod := slices.ContainsFunc(v.Pods, func(pod *core.Pod) bool { return pod.Status.Phase != core.PodFailed })
	for _, pod := range v.Pods {
		for _, t := range s.diagnose(pod) {
			if pod.Status.Phase == core.PodFailed {
				t.Attempts = max(t.Attempts, int(job.Status.Failed))
				t.Recovering = hasLivePod
			}
			v.Troubles = append(v.Troubles, t)
		}
	}
	if isOutOfTries(job, v.Pods) { // its controller is about to say so, and nothing is being retried meanwhile
		for i := range v.Troubles {
			v.Troubles[i].Kind = trouble.Slow
		}
	}
	if len(v.Troubles) > 0 && job.Status.Failed == 0 && !slices.ContainsFunc(v.Pods, HasStarted) {
		v.Detail = "not started"
	}
	if !hasLivePod && len(v.Troubles) == 0 {
		v.Detail = "no pod yet"
		v.Troubles = s.failedCreate(job.UID, v.Pods)
	}
	return v
}

// isOutOfTries reports whether a Job's pods have failed more often than it allows.
func isOutOfTries(job *batch.Job, pods []*core.Pod) bool {
	var failures int32
	for _, pod := range pods {
		failures += Restarts(pod)
		for _, status := range containerStatuses(pod) {
			if ended := status.State.Terminated; ended != nil && ended.ExitCode != 0 && !isSidecar(pod, status.Name) {
				failures++
				break
			}
		}
	}
	countsAll := job.Spec.PodFailurePolicy == nil && job.Spec.BackoffLimitPerIndex == nil
	return countsAll && max(failures, job.Status.Failed) > ptr.Deref(job.Spec.BackoffLimit, 6)
}

// jobFailure prefers what went wrong in a pod to the Job's own message, unless the Job ran out of time.
func jobFailure(job *batch.Job, failed *batch.JobCondition, ofPods []trouble.Trouble) trouble.Trouble {
	t := trouble.New(trouble.Final, run.ReasonJobFailed, "the Job failed (%s): %s", failed.Reason, failed.Message)
	if len(ofPods) > 0 && failed.Reason != batch.JobReasonDeadlineExceeded {
		t.Message = fmt.Sprintf("the Job failed (%s): %s", failed.Reason, ofPods[0].Message)
		t.Pod = ofPods[0].Pod
	}
	return withAttempts(t.WithCode(run.CodeTaskFailed), int(job.Status.Failed))
}

// suspended does not wait for a Job of the release. A hook, though, is done only when it has run.
func suspended(job *batch.Job) Result {
	if !isHook(job) {
		return notWaitedFor("it is suspended")
	}
	t := trouble.New(trouble.Slow, "Suspended", "the hook is suspended, and has not run")
	t.Hint = "set its spec.suspend to false and retry, or use skip to continue without it"
	return troubled("suspended", t)
}
