package wait

import (
	"slices"
	"time"

	core "k8s.io/api/core/v1"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
)

// failureCount decides which of the failures that the cluster has counted are held against a wait.
type failureCount struct {
	// earlier holds the attempts from before this wait.
	earlier map[failureKey]int
	// excused holds the attempts that were made while a healthy object was still starting.
	excused map[failureKey]int
	// troubledSince is when the present spell of trouble began, or the zero time.
	troubledSince time.Time
}

type failureKey struct{ object, pod, reason string }

func keyOf(t trouble.Trouble) failureKey { return failureKey{t.Object, t.Pod, t.Reason} }

func newFailureCount() *failureCount {
	return &failureCount{earlier: map[failureKey]int{}, excused: map[failureKey]int{}}
}

// startFrom forgives the failures so far: all of them, or only those of the pods that were there before the run.
func (c *failureCount) startFrom(targets []judged, all bool, runStarted time.Time) {
	for _, j := range targets {
		for _, t := range j.Troubles {
			isOfOldPod := slices.ContainsFunc(j.Pods, func(pod *core.Pod) bool {
				return "Pod/"+pod.Name == t.Pod && pod.CreationTimestamp.Time.Before(runStarted.Add(-time.Second))
			})
			if all || isOfOldPod {
				c.earlier[keyOf(t)] = t.Attempts
			}
		}
	}
}

// situation is the trouble of the late objects, as far as it counts. Its Elapsed is left to the caller.
func (c *failureCount) situation(late []judged, now time.Time) trouble.Situation {
	var situation trouble.Situation
	anyFailing := false
	for _, j := range late {
		for _, t := range j.Troubles {
			situation.Troubles = append(situation.Troubles, c.sinceStart(t, j.Target))
		}
		if slices.ContainsFunc(j.Troubles, mayHeal) {
			anyFailing = true
		} else if j.Patience == 0 {
			situation.OthersStarting = true
		}
	}
	// What crashed for want of its database gets one more try once that is up.
	for i, t := range situation.Troubles {
		if situation.OthersStarting {
			c.excused[keyOf(t)] = t.Attempts
		}
		if t.Attempts <= c.excused[keyOf(t)] && !t.Lasting {
			situation.Troubles[i].Recovering = true
		}
	}
	switch {
	case !anyFailing:
		c.troubledSince = time.Time{}
	case c.troubledSince.IsZero():
		c.troubledSince = now
	default:
		situation.Troubled = now.Sub(c.troubledSince)
	}
	return situation
}

func mayHeal(t trouble.Trouble) bool { return t.Kind == trouble.MayHeal }

func (c *failureCount) sinceStart(t trouble.Trouble, target Target) trouble.Trouble {
	if !mayHeal(t) {
		return t
	}
	t.Attempts = max(0, t.Attempts-c.earlier[keyOf(t)])
	if target.Endpoints && t.ErrorCode != run.CodeImagePull { // the server may be failing for want of its registration
		t.Recovering = true
	}
	return t
}
