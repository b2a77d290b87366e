package controller

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/belay/belay/api/v1alpha1"
	"github.com/belay/belay/internal/drift"
	"github.com/belay/belay/internal/resource"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/step/soak"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/internal/store/record"
	"github.com/belay/belay/internal/util/logs"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// unhealthyEvery is how often a release that is not healthy is looked at.
const unhealthyEvery = 5 * time.Second

// reasonNotReady is that of a deployed release that is not healthy.
const reasonNotReady = "NotReady"

// inspection is a look at a deployed revision.
type inspection struct {
	// record identifies the revision, and next is when it is to be looked at again.
	record types.UID
	next   time.Time
	// drift is the condition Drifted, which holds until nextDrift. An unhealthy release is looked at sooner than that.
	drift     meta.Condition
	nextDrift time.Time
	chart     string
	// shortfall is what its run went on without.
	shortfall string
	findings  []meta.Condition
	cause     *release.Cause
}

// deployed reports a release that has the input.
func (p *pass) deployed(ctx context.Context) report {
	last := p.found.Index.LastRecord()
	seen := &p.memo.inspection
	if seen.record != last.UID || !p.now.Before(seen.next) {
		fresh, err := p.inspect(ctx)
		if err != nil {
			return p.failed(err)
		}
		*seen = fresh
	}
	message := fmt.Sprintf("Revision %d of %s is deployed%s.", last.Revision, seen.chart, seen.shortfall)
	r := p.report(v1alpha1.Succeeded, "", message)
	r.revision, r.chart, r.findings, r.cause, r.grace = last.Revision, seen.chart, seen.findings, seen.cause, p.grace()
	r.again = max(seen.next.Sub(p.now), atOnce)
	return r
}

func (p *pass) inspect(ctx context.Context) (inspection, error) {
	cluster, index, last := p.keeper.Runs.Cluster, p.found.Index, p.found.Index.LastRecord()
	seen := inspection{record: last.UID, next: p.now.Add(resource.Interval(p.br))}
	made, err := p.keeper.JournalOfRecord(ctx, p.found)
	if err != nil {
		return seen, err
	}
	if made != nil {
		seen.chart, seen.shortfall, seen.findings = made.State.Plan.Chart, made.State.Shortfall(), overridden(made)
		// The run has just seen the objects ready, and the runs that are still waiting come first.
		due := made.State.UpdatedAt.Add(resource.Interval(p.br))
		if p.slots.hasQueue() && len(made.State.Objects.Late()) == 0 && p.now.Before(due) {
			seen.next = p.now.Add(min(due.Sub(p.now), longestRetry))
			return seen, nil
		}
	}

	comparison, err := drift.ReadListed(ctx, cluster, p.br.Namespace, p.br.Name, index)
	if err != nil {
		return seen, err
	}
	seen.chart = text.Line(record.Chart(comparison.Newest()), 200)
	if p.br.Spec.Drift != v1alpha1.IgnoreDrift {
		if earlier := p.memo.inspection; earlier.record == last.UID && p.now.Before(earlier.nextDrift) {
			seen.drift, seen.nextDrift, seen.next = earlier.drift, earlier.nextDrift, earlier.nextDrift
		} else {
			seen.drift, seen.nextDrift = p.lookForDrift(ctx, comparison), seen.next
		}
		seen.findings = append(seen.findings, seen.drift)
	}
	if p.keeper.Spec.WaitForHooksOnly {
		return seen, nil
	}
	if made == nil {
		made = &journal.Journal{}
	}
	standings, err := p.lookAtObjects(ctx, comparison.Newest(), made)
	if err == nil && seen.drift.Status != meta.ConditionFalse { // which would show that nothing is missing
		standings, err = p.withMissing(ctx, standings, comparison, made)
	}
	health, cause := healthOf(standings)
	seen.findings, seen.cause = append(seen.findings, health), cause
	if cause != nil {
		seen.next = p.now.Add(min(resource.Interval(p.br), unhealthyEvery))
	}
	return seen, err
}

// lookAtObjects leaves out those that a person has skipped.
func (p *pass) lookAtObjects(
	ctx context.Context, content *record.Release, made *journal.Journal,
) ([]release.Standing, error) {
	cluster := p.keeper.Runs.Cluster
	of := run.Ref{Release: p.br.Name, Namespace: p.br.Namespace, Revision: p.found.Index.LastRecord().Revision}
	sensitive := slices.Concat(made.Sensitive, p.sensitive)
	deployed, err := soak.DeployedIn(ctx, cluster, of, content, p.keeper.Spec.Readiness, sensitive)
	if err != nil {
		return nil, err
	}
	return deployed.Waiter.Deployed(ctx, deployed.Without(made.State.Objects.Skipped()).Targets)
}

// withMissing puts in front the objects that are gone, including those that have no status to judge.
func (p *pass) withMissing(
	ctx context.Context, standings []release.Standing, comparison *drift.Comparison, made *journal.Journal,
) ([]release.Standing, error) {
	missing, err := comparison.Missing(ctx)
	for _, ref := range slices.Backward(missing) {
		if !made.State.Objects.WasLeftOut(ref) {
			gone := release.Standing{Object: ref.Label(p.br.Namespace), Detail: isMissing}
			standings = slices.Insert(standings, 0, gone)
		}
	}
	return standings, err
}

const isMissing = "it is missing. To create it again, give the annotation " + v1alpha1.RedeployAnnotation +
	" a new value"

// healthOf gives the cause too, if an object is not ready.
func healthOf(standings []release.Standing) (meta.Condition, *release.Cause) {
	var unchecked []string
	for _, one := range standings {
		switch {
		case one.Unchecked:
			unchecked = append(unchecked, one.Object)
		case !one.Ready:
			cause := &release.Cause{Reason: reasonNotReady, Object: one.Object, Message: one.Detail}
			return condition(v1alpha1.Healthy, meta.ConditionFalse, cause.Reason,
				fmt.Sprintf("%s is not ready: %s", one.Object, one.Detail)), cause
		}
	}
	message := "Its objects are ready."
	if len(unchecked) > 0 {
		message = "Its objects are ready, except for these, " +
			"whose status Belay cannot judge: " + text.List(unchecked, 10)
	}
	return condition(v1alpha1.Healthy, meta.ConditionTrue, "ObjectsReady", message), nil
}

// lookForDrift also corrects it, if the spec says so. It names fields and never their values.
func (p *pass) lookForDrift(ctx context.Context, comparison *drift.Comparison) meta.Condition {
	compare := comparison.Compare
	if p.br.Spec.Drift == v1alpha1.CorrectDrift {
		compare = func(ctx context.Context) (release.Drift, error) { return comparison.Correct(ctx, p.keeper.By) }
	}
	found, err := compare(ctx)
	logs.Dropped(ctx, "looking for drift", err)
	if len(found.Corrected) > 0 {
		p.emit(false, "DriftCorrected", "Restored to the deployed revision: "+namesOf(found.Corrected))
	}
	switch {
	case len(found.Differences) > 0:
		message := "These differ from the deployed revision: " + namesOf(found.Differences) + "."
		if len(found.Left) > 0 {
			message += " They were not corrected: " + text.List(found.Left, 5)
		}
		if err != nil {
			message += " They were not corrected: " + err.Error()
		}
		return condition(v1alpha1.Drifted, meta.ConditionTrue, "Drifted", message)
	case err != nil:
		return condition(v1alpha1.Drifted, meta.ConditionUnknown, "NotCompared", err.Error())
	case len(found.Unread) > 0:
		return condition(v1alpha1.Drifted, meta.ConditionUnknown, "NotCompared", text.List(found.Unread, 5))
	default:
		return condition(v1alpha1.Drifted, meta.ConditionFalse, "NoDrift", "The objects are as they were deployed.")
	}
}

func namesOf(differences []release.Difference) string {
	var names []string
	for _, d := range differences {
		name := d.Object + " " + cmp.Or(d.Field, "(deleted)")
		if d.By != "" {
			name += " (by " + d.By + ")"
		}
		names = append(names, name)
	}
	return text.List(names, 10)
}

// overridden is the condition for a run whose input a person's fix has changed. There is none for any other.
func overridden(j *journal.Journal) []meta.Condition {
	if membership := j.State.Membership; !membership.IsOfResource() || !membership.Amended {
		return nil
	}
	var keys, people []string
	for _, override := range j.Overrides() {
		people = append(people, override.By)
		if !override.IsRendered {
			keys = append(keys, override.Path)
		}
	}
	if len(people) == 0 {
		return nil
	}
	sorted := func(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }
	message := fmt.Sprintf("A fix by %s overrides the spec in: %s. The fix lasts only until the chart or the values "+
		"change, so commit it. belay status shows the lines.",
		text.List(sorted(people), 5), cmp.Or(text.List(sorted(keys), 20), "a subchart"))
	return []meta.Condition{condition(v1alpha1.Overridden, meta.ConditionTrue, "Fixed", message)}
}
