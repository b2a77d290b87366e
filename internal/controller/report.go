package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay/belay/api/v1alpha1"
	"github.com/belay/belay/internal/control/runs"
	"github.com/belay/belay/internal/resource"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/rules/words"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

const (
	// followEvery is how often a run under way is looked at, for its latest cause and for an owner that has gone quiet.
	followEvery = 4 * time.Second
	// longestRetry bounds the wait after an error.
	longestRetry = time.Minute
	// slowFetch is how long a download may take before the status mentions it.
	slowFetch = 2 * time.Second
)

// These reasons are for waits that need no person, and are not worth an Event.
const (
	reasonQueued   = "Queued"
	reasonSettling = "Settling"
)

// report is what a pass has found. One with no phase leaves the status as it is.
type report struct {
	phase v1alpha1.Phase
	// reason is that of the conditions, if it is not the phase.
	reason, message string
	cause           *release.Cause
	// run is the release's open run. If there is none, revision and chart may be those of its newest record.
	run      *release.Status
	revision int
	chart    string
	link     string
	// findings are those of the conditions Healthy, Drifted and Overridden that are known, and grace is how long a
	// ready release may be unhealthy.
	findings []meta.Condition
	grace    time.Duration
	// outage is why the source cannot be checked, in a report that is otherwise about a deployed release.
	outage string
	// staysReady is set while a failure of the controller's own is too recent to say anything against a ready release.
	staysReady bool

	// again is the wait before the next pass.
	again time.Duration
	// keepsSlot is set while a run is starting or queued. keepsBackoff is set unless any trouble is known to be over.
	keepsSlot, keepsBackoff bool
}

// report begins one, with the open run if there is one.
func (p *pass) report(phase v1alpha1.Phase, reason, message string) report {
	r := report{phase: phase, reason: reason, message: message, again: resource.Interval(p.br)}
	status := release.Status{Release: p.br.Name, Namespace: p.br.Namespace}
	if j := p.found.Journal; j != nil {
		status = p.keeper.Runs.StatusOf(j)
		if !status.Phase.Ended() {
			r.findings = overridden(j)
		}
	}
	r.link = p.linkTo(status)
	switch {
	case status.Phase.Moving():
		p.memo.moving.Store(status.Phase)
		r.run, r.again = &status, followEvery
	case status.Phase.Held() && !p.watches.seesJournals(p.key):
		r.run, r.again = &status, followEvery
	case status.Phase.Held():
		r.run = &status
	}
	return r
}

func (p *pass) linkTo(status release.Status) string {
	if status.WorkflowID == "" {
		return cmp.Or(status.ConsoleURL, p.command("status"))
	}
	return cmp.Or(status.ConsoleURL, p.env.RunLink(status))
}

func (p *pass) command(verb string) string {
	return fmt.Sprintf("belay %s %s -n %s", verb, p.br.Name, p.br.Namespace)
}

// openRun reports the run that is under way or on hold, whoever has started it.
func (p *pass) openRun() report {
	r := p.report(v1alpha1.Running, "", "A rollback is about to begin.")
	if r.run == nil {
		r.again = followEvery
		return r
	}
	status := *r.run
	if status.Phase.Moving() {
		return p.following(status)
	}
	if resource.IsFrozen(p.found) {
		return p.frozen(status.Freezes)
	}
	r.phase, r.cause = v1alpha1.Phase(status.Phase), status.Cause
	action, options := words.FittingDecision(status)
	next := p.command(string(action)) + options
	switch {
	case status.Phase == release.AwaitingApproval:
		r.message = fmt.Sprintf("%s: %s. To see it: %s. To approve it: %s",
			subjectOf(status), status.Cause.Message, p.command("status"), next)
	case resource.TakesNewInput(p.found):
		r.message = fmt.Sprintf("Revision %d is paused at %s: %s. Correct the spec, and the run continues. Or: %s",
			status.Revision, status.Hold.Step, status.Cause, next)
	default:
		r.message = fmt.Sprintf("The %s is paused at %s: %s. No change to the spec ends this pause. To continue: %s",
			status.Operation, status.Hold.Step, status.Cause, next)
	}
	return r
}

// subjectOf names a run at the beginning of a sentence.
func subjectOf(status release.Status) string {
	if status.Operation == release.Uninstall {
		return "The uninstall"
	}
	return fmt.Sprint("Revision ", status.Revision)
}

// following reports a run that is under way.
func (p *pass) following(status release.Status) report {
	r := report{
		phase:   v1alpha1.Phase(status.Phase),
		message: fmt.Sprintf("The %s to revision %d is running.", status.Operation, status.Revision),
		run:     &status,
		link:    p.linkTo(status),
		again:   followEvery,
		// A run that is in trouble, or is only waiting, must not keep others from starting.
		keepsSlot: status.Phase == release.Running && p.slots.isFresh(p.key, p.now),
		// It may yet be refused once more.
		keepsBackoff: status.Chart == "",
	}
	if j := p.found.Journal; j != nil && j.State.Phase.Moving() {
		r.findings = overridden(j)
	}
	if status.Operation == release.Uninstall {
		r.message = "The uninstall is running."
	}
	if r.cause = status.Cause; r.cause != nil {
		doing := "waiting"
		if status.Phase == release.Retrying {
			doing = "retrying"
		}
		r.message = fmt.Sprintf("%s is %s: %s", subjectOf(status), doing, r.cause)
	}
	if status.OwnerLost && status.ManagedBy == "" && p.found.Seen.File == "" {
		r.message = "The process that was carrying out a run has stopped. To resume the run: " + p.command("retry")
	}
	p.memo.moving.Store(status.Phase)
	return r
}

func (p *pass) suspended() report {
	return p.report(v1alpha1.Suspended, "", "The resource is suspended, so the controller starts no run.")
}

func (p *pass) settling(wait time.Duration) report {
	r := p.report(v1alpha1.Waiting, reasonSettling,
		"The chart or the values have changed. The controller is waiting briefly for the rest of the commit.")
	r.again = wait
	return r
}

func (p *pass) queued() report {
	r := p.report(v1alpha1.Waiting, reasonQueued, "The run starts when some of the others have finished.")
	r.keepsSlot = true
	return r
}

func (p *pass) needsHookChoice(goal resource.Goal) report {
	cause := goal.WhyHookChoice(p.found)
	cause.Hint = fmt.Sprintf("set spec.changedHooks to Rerun or Keep, or choose for this run alone with %s "+
		"--rerun-hooks or --keep-hooks", p.command("fix"))
	r := p.report(v1alpha1.Paused, cause.Reason,
		fmt.Sprintf("Revision %d stays paused: %s", p.found.Seen.Revision, cause))
	r.cause = &cause
	return r
}

// refused reports an input that a run, or a fix, has refused.
func (p *pass) refused(goal resource.Goal) report {
	r := p.report(v1alpha1.Refused, "", "")
	cause := release.Cause{Reason: run.ReasonBadInput}
	if p.found.Seen.Phase.Held() {
		cause.Message = goal.RefusedFix(p.found).Refused
	} else {
		cause = *p.found.Seen.Cause
	}
	if latest := p.memo.refusal; latest != "" && !strings.Contains(latest, cause.Message) {
		cause = release.Cause{Reason: run.ReasonBadInput, Message: latest}
	}
	cause = inTermsOfTheSpec(cause)
	cause.Message = text.Line(cause.Message, 2000)
	r.cause = &cause
	r.message = "The chart or the values were refused, and nothing was changed: " + cause.String()
	r.again = min(r.again, max(p.memo.nextTry.Sub(p.now), atOnce))
	r.keepsBackoff = true
	return r
}

const redeployHint = "change the chart or the values, or give the annotation " + v1alpha1.RedeployAnnotation +
	" a new value"

// takenAway reports an input that a person has turned down.
func (p *pass) takenAway() report {
	phase, cause := resource.WhyTakenAway(p.found)
	cause.Hint = redeployHint
	last := p.found.Index.LastRecord()
	r := p.report(v1alpha1.Phase(phase), cause.Reason, "This chart and these values are not deployed "+
		"again, since "+cause.String())
	if last.Revision == p.found.Seen.Revision {
		r.revision, r.chart = last.Revision, p.found.Seen.Chart
	} else if last.Exists() {
		r.revision = last.Revision
	}
	r.cause = &cause
	return r
}

// withoutInput reports that the input cannot be read, or not yet.
func (p *pass) withoutInput(ctx context.Context, err error) report {
	isCurrent := p.status.ObservedGeneration == p.br.Generation
	wasHeld := isCurrent && (p.status.Phase == v1alpha1.Paused || p.status.Phase == v1alpha1.AwaitingApproval)
	isFetching := errors.Is(err, errFetching)
	p.isFetching = isFetching
	switch {
	case isFetching && (isCurrent || p.now.Sub(p.memo.since) < slowFetch):
		return report{again: slowFetch, keepsBackoff: true}
	case isFetching:
		return p.report(v1alpha1.Waiting, "Fetching", "The chart is being fetched.")
	case p.found.Seen.Phase.Held() && (wasHeld || p.memo.input != "") && trouble.Classify(err).MayPass():
		r := p.openRun() // a source's outage must not hide that a person is needed
		r.again = min(r.again, longestRetry)
		return r
	}
	r := p.failed(err)
	isDeployed := wasDeployedAt(*p.status, p.br.Generation) && p.found.Index.DeployedOrigin().Input != ""
	if r.phase != v1alpha1.Retrying || !isDeployed {
		return r
	}
	// What is deployed is still watched, and is ready or not whatever its source does.
	deployed := p.deployed(ctx)
	if deployed.phase == v1alpha1.Succeeded {
		deployed.phase, deployed.outage = r.phase, r.message
		deployed.message += " " + r.message
		deployed.cause, deployed.again = cmp.Or(deployed.cause, r.cause), min(deployed.again, r.again)
		deployed.keepsBackoff = true
	}
	return deployed
}

// failed reports an error of the controller's own work, which it tries again in any case. One that may pass is Retrying
// for as long as it lasts. One that a person may be about to end, as by applying the next file, is that for the grace
// period. Any other is a refusal at once.
func (p *pass) failed(err error) report {
	_, lostRace := errors.AsType[*runs.OpenRunError](err)
	if lostRace || errors.Is(err, errChanged) || apierrors.IsConflict(err) {
		return report{again: atOnce, keepsSlot: true}
	}
	t := trouble.Classify(err)
	t.Cause = inTermsOfTheSpec(t.Cause)
	t.Message = text.Line(t.Message, 2000)
	switch {
	case p.br.DeletionTimestamp != nil:
		t.Hint = keepHint
	case t.ErrorCode == run.CodeForbidden:
		t.Hint = "check the name in spec.serviceAccountName, and that a RoleBinding gives that account this right"
	}
	again := p.memo.backoff(p.now, longestRetry)
	wasRefused := p.status.Phase == v1alpha1.Refused && p.status.ObservedGeneration == p.br.Generation
	isInGrace := !wasRefused && p.now.Sub(p.memo.troubledSince) < p.grace()
	r := p.report(v1alpha1.Refused, "", "Nothing was changed: "+t.String())
	if t.MayPass() || t.Kind != trouble.BadInput && isInGrace {
		r.phase, r.message, r.staysReady = v1alpha1.Retrying, "Retrying: "+t.String(), isInGrace
	}
	r.cause, r.again, r.keepsBackoff = &t.Cause, min(r.again, again), true
	return r
}

func (p *pass) grace() time.Duration { return run.DefaultLimits().With(p.keeper.Spec.Limits).Grace }

// inTermsOfTheSpec words a refusal for one who has no command line to add a flag to.
func inTermsOfTheSpec(cause release.Cause) release.Cause {
	const supersede = "belay upgrade --supersede"
	cause.Message = strings.ReplaceAll(cause.Message, supersede, "spec.suspend, and then "+supersede)
	return resource.InTermsOfTheSpec(cause)
}
