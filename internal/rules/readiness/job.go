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
func (s *Scene) job(job *batch.Job) Verdict {
	if jobCondition(job, batch.JobComplete) != nil {
		return Verdict{Ready: true, Detail: "complete"}
	}
	if ptr.Deref(job.Spec.Suspend, false) && jobCondition(job, batch.JobFailureTarget, batch.JobFailed) == nil {
		return suspended(job)
	}
	v := Verdict{Detail: "running", Pods: slices.Clone(s.Pods[job.UID])}
	slices.SortFunc(v.Pods, func(a, b *core.Pod) int { return b.CreationTimestamp.Compare(a.CreationTimestamp.Time) })
	live := slices.DeleteFunc(slices.Clone(v.Pods), func(pod *core.Pod) bool { return pod.Status.Phase == core.PodFailed })
	for _, pod := range v.Pods {
		for _, t := range s.diagnose(pod) {
			if pod.Status.Phase == core.PodFailed {
				t.Attempts, t.Recovering = max(t.Attempts, int(job.Status.Failed)), len(live) > 0
			}
			v.Troubles = append(v.Troubles, t)
		}
	}
	if len(live) == 0 && len(v.Troubles) == 0 {
		v.Detail, v.Troubles = "no pod yet", s.failedCreate(job.UID, v.Pods)
	}
	// FailureTarget comes before the pods are deleted, and so while there is still something to collect.
	if failed := jobCondition(job, batch.JobFailureTarget, batch.JobFailed); failed != nil {
		t := trouble.New(trouble.Final, run.ReasonJobFailed, "the Job failed (%s): %s", failed.Reason, failed.Message)
		if len(v.Troubles) > 0 && failed.Reason != batch.JobReasonDeadlineExceeded {
			t.Message, t.Pod = fmt.Sprintf("the Job failed (%s): %s", failed.Reason, v.Troubles[0].Message), v.Troubles[0].Pod
		}
		v.Detail, v.Troubles = "failed", []trouble.Trouble{counted(t.WithFault(run.FaultTaskFailed), int(job.Status.Failed))}
	}
	return v
}

// suspended excuses a Job of the release. A hook is done only when it has run.
func suspended(job *batch.Job) Verdict {
	if !isHook(job) {
		return excused("it is suspended")
	}
	t := trouble.New(trouble.Slow, "Suspended", "the hook is suspended, and has not run")
	t.Hint = "set its spec.suspend to false and retry; or skip goes on without it"
	return Verdict{Detail: "suspended", Troubles: []trouble.Trouble{t}}
}
