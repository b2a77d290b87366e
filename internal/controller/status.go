package controller

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	apimeta "k8s.io/apimachinery/pkg/api/meta"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay/belay/api/v1alpha1"
	"github.com/belay/belay/internal/rules/words"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

const (
	mostEvents     = 10
	longestMessage = 3000
)

// status is the old one, brought up to date. It has no time that moves by itself, so that a pass which finds nothing
// new writes nothing.
func (r report) status(old v1alpha1.Status, generation int64, now time.Time) v1alpha1.Status {
	status := *old.DeepCopy()
	status.ObservedGeneration = generation
	status.Phase = r.phase
	status.Link = r.link
	status.Cause, status.Events, status.Hold = publicCause(r.cause), nil, nil
	if run := r.run; run != nil {
		status.Revision, status.Chart = int32(run.Revision), cmp.Or(run.Chart, status.Chart)
		status.Events, status.Hold = publicEvents(run.Events), publicHold(run.Hold)
	}
	if r.revision > 0 {
		status.Revision, status.Chart = int32(r.revision), r.chart
	}

	for _, kind := range []string{v1alpha1.Reconciling, v1alpha1.Stalled} {
		if kind != r.abnormality() {
			apimeta.RemoveStatusCondition(&status.Conditions, kind)
		}
	}
	if !r.staysReady { // what was seen of the deployed revision no longer holds, unless it has just been seen again
		status.Conditions = slices.DeleteFunc(status.Conditions, func(c meta.Condition) bool {
			isAboutRevision := c.Type == v1alpha1.Healthy || c.Type == v1alpha1.Drifted || c.Type == v1alpha1.Overridden
			return isAboutRevision && apimeta.FindStatusCondition(r.findings, c.Type) == nil
		})
	}
	for _, c := range append(r.conditions(old, generation, now), r.findings...) {
		c.ObservedGeneration = generation
		c.LastTransitionTime = meta.NewTime(now.Truncate(time.Second))
		c.Message = text.Line(c.Message, longestMessage)
		apimeta.SetStatusCondition(&status.Conditions, c)
	}
	return status
}

// abnormality is the one of kstatus's two conditions that is true, or "". Flux waits while a resource is Reconciling,
// and fails at once when it is Stalled.
func (r report) abnormality() string {
	switch r.phase {
	case v1alpha1.Waiting, v1alpha1.Running, v1alpha1.Retrying:
		return v1alpha1.Reconciling
	case v1alpha1.Paused, v1alpha1.Refused, v1alpha1.Aborted, v1alpha1.Superseded:
		return v1alpha1.Stalled
	default:
		return ""
	}
}

// conditions are Ready, and the abnormality if there is one.
func (r report) conditions(old v1alpha1.Status, generation int64, now time.Time) []meta.Condition {
	ready := condition(v1alpha1.Ready, meta.ConditionUnknown, cmp.Or(r.reason, string(r.phase)), r.wholeMessage())
	abnormal := ready
	abnormal.Type, abnormal.Status = r.abnormality(), meta.ConditionTrue
	switch {
	case r.phase == v1alpha1.Succeeded:
		return []meta.Condition{r.readyOnceDeployed(old, now)}
	case r.outage != "":
		abnormal.Message = r.outage
		return []meta.Condition{r.readyOnceDeployed(old, now), abnormal}
	case abnormal.Type == "":
		return []meta.Condition{ready}
	case abnormal.Type == v1alpha1.Stalled:
		ready.Status = meta.ConditionFalse
	case r.staysReady && isReadyAt(old, generation):
		return []meta.Condition{abnormal}
	}
	return []meta.Condition{ready, abnormal}
}

// wholeMessage also names a run on hold that the report is not about, since a decision would still continue that.
func (r report) wholeMessage() string {
	if r.run == nil || !r.run.Phase.Held() || r.phase == v1alpha1.Phase(r.run.Phase) || words.IsFrozen(*r.run) {
		return r.message
	}
	stands := "is still paused"
	if r.run.Phase == release.AwaitingApproval {
		stands = "still awaits approval"
	}
	return fmt.Sprintf("%s. %s %s: %s", strings.TrimSuffix(r.message, "."), subjectOf(*r.run), stands, r.run.Cause)
}

// readyOnceDeployed follows the health. A revision that has been ready gets the grace period, as when a node is
// drained.
func (r report) readyOnceDeployed(old v1alpha1.Status, now time.Time) meta.Condition {
	ready := condition(v1alpha1.Ready, meta.ConditionTrue, string(v1alpha1.Succeeded), r.message)
	health := apimeta.FindStatusCondition(r.findings, v1alpha1.Healthy)
	if health == nil || health.Status == meta.ConditionTrue {
		return ready
	}
	since := now
	known := apimeta.FindStatusCondition(old.Conditions, v1alpha1.Healthy)
	if known != nil && known.Status == health.Status {
		since = known.LastTransitionTime.Time
	}
	wasReady := apimeta.IsStatusConditionTrue(old.Conditions, v1alpha1.Ready) && int(old.Revision) == r.revision
	if wasReady && now.Sub(since) < r.grace {
		return ready
	}
	return condition(v1alpha1.Ready, meta.ConditionFalse, health.Reason, r.message+" "+health.Message)
}

func condition(kind string, status meta.ConditionStatus, reason, message string) meta.Condition {
	return meta.Condition{Type: kind, Status: status, Reason: reason, Message: message}
}

// wasDeployedAt reports whether the status has found the input of that generation deployed, ready or not.
func wasDeployedAt(status v1alpha1.Status, generation int64) bool {
	ready := apimeta.FindStatusCondition(status.Conditions, v1alpha1.Ready)
	isUnhealthy := ready != nil && ready.ObservedGeneration == generation && ready.Reason == reasonNotReady
	return isReadyAt(status, generation) || isUnhealthy
}

func isReadyAt(status v1alpha1.Status, generation int64) bool {
	return status.ObservedGeneration == generation && apimeta.IsStatusConditionTrue(status.Conditions, v1alpha1.Ready)
}

func publicCause(cause *release.Cause) *v1alpha1.Cause {
	if cause == nil {
		return nil
	}
	return &v1alpha1.Cause{Reason: cause.Reason, Message: cause.Message, Object: cause.Object, Hint: cause.Hint}
}

func publicEvents(events []release.Event) (public []v1alpha1.Event) {
	for _, e := range events[:min(len(events), mostEvents)] {
		public = append(public, v1alpha1.Event{
			Type: e.Type, Reason: e.Reason, Object: e.Object, Message: e.Message, Count: int32(e.Count),
		})
	}
	return public
}

func publicHold(hold *release.Hold) *v1alpha1.Hold {
	if hold == nil {
		return nil
	}
	public := &v1alpha1.Hold{ID: hold.ID, Step: hold.Step, Since: meta.NewTime(hold.Since.Truncate(time.Second))}
	for _, choice := range hold.Choices {
		public.Choices = append(public.Choices, string(choice))
	}
	return public
}

// news is one Kubernetes Event.
type news struct {
	isWarning       bool
	reason, message string
}

// newsIn lists what a change of status is worth telling.
func newsIn(old, status v1alpha1.Status) (all []news) {
	changed := func(kind string) *meta.Condition {
		was := apimeta.FindStatusCondition(old.Conditions, kind)
		is := apimeta.FindStatusCondition(status.Conditions, kind)
		if is == nil || was != nil && was.Reason == is.Reason && old.Revision == status.Revision &&
			old.ObservedGeneration == status.ObservedGeneration {
			return nil
		}
		return is
	}
	main := v1alpha1.Ready
	if apimeta.IsStatusConditionTrue(status.Conditions, v1alpha1.Reconciling) {
		main = v1alpha1.Reconciling
	}
	if c := changed(main); c != nil && c.Reason != reasonQueued && c.Reason != reasonSettling {
		isWarning := c.Status == meta.ConditionFalse || status.Phase == v1alpha1.Retrying
		all = append(all, news{isWarning, c.Reason, c.Message})
	}
	for _, kind := range []string{v1alpha1.Drifted, v1alpha1.Overridden} {
		if c := changed(kind); c != nil && c.Status == meta.ConditionTrue {
			all = append(all, news{true, kind, c.Message})
		}
	}
	return all
}
