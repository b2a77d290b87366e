package controller

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/belay/belay/api/v1alpha1"
	"github.com/belay/belay/internal/control/runs"
	"github.com/belay/belay/internal/drift"
	"github.com/belay/belay/internal/resource"
	"github.com/belay/belay/internal/util/logs"
	"github.com/belay/belay/internal/util/parallel"
	"github.com/belay/belay/release"
)

// deploy reads the input, and does what the release's state calls for. No run is under way.
func (p *pass) deploy(ctx context.Context) report {
	if p.invalid != nil {
		return p.failed(p.invalid)
	}
	in, err := p.readInput(ctx)
	p.sensitive = in.Sensitive
	if err != nil {
		return p.withoutInput(ctx, err)
	}
	goal := p.goal(in)
	if p.memo.input != goal.Input {
		p.memo.input, p.memo.inputSince = goal.Input, p.now
		p.memo.nextTry, p.memo.refusal = time.Time{}, ""
	}
	state := goal.Judge(p.found)
	if state == resource.Due || state == resource.Fixable {
		if err := p.keeper.CheckNotOlder(ctx, p.found, in, p.br.Spec.Source); err != nil {
			return p.withoutInput(ctx, err)
		}
	}
	if revision := goal.Given(p.found); revision > 0 {
		p.status.LastInput = publicInput(in, revision)
	}
	if state != resource.Due && state != resource.Uninstalling {
		p.takeRedeploy()
	}
	if p.found.Seen.Phase == release.Refused && p.found.Seen.File != "" && state != resource.Refused {
		_, err := p.keeper.Tidy(ctx, p.found) // the spec has moved on from what that run has refused
		return p.andAgain(err)
	}
	switch state {
	case resource.Deployed:
		return p.deployed(ctx)
	case resource.Moving, resource.Held:
		return p.waitForRun(ctx)
	case resource.NeedsHookChoice:
		return p.needsHookChoice(goal)
	case resource.OfferOutdated:
		return p.andAgain(p.keeper.WithdrawOffer(ctx, p.found))
	case resource.Obsolete:
		return p.andAgain(p.keeper.EndProposal(ctx, p.found, "the BelayRelease is back at the chart and values "+
			"that are deployed"))
	case resource.Uninstalling:
		return p.andAgain(p.keeper.EndUninstall(ctx, p.found))
	case resource.Refused:
		return p.retryRefused(ctx, goal, in)
	case resource.Fixable:
		return p.give(ctx, in)
	}

	isAdopted, err := p.keeper.Adopt(ctx, p.found, in, state)
	switch {
	case err != nil || isAdopted:
		return p.andAgain(err)
	case state == resource.TakenAway:
		return p.takenAway()
	default:
		return p.give(ctx, in)
	}
}

// waitForRun is for an open run that the resource has nothing new for.
func (p *pass) waitForRun(ctx context.Context) report {
	if resource.IsFrozen(p.found) {
		return p.awaitFreeze(ctx)
	}
	return p.openRun()
}

// withdrawProposal ends a run that is waiting to deploy what the resource no longer says. The status first forgets that
// run's input, or a commit that brings it back would look like one that a person has turned down.
func (p *pass) withdrawProposal(ctx context.Context) report {
	if p.status.LastInput != nil {
		p.status.LastInput = nil
		return p.settling(atOnce)
	}
	return p.andAgain(p.keeper.EndProposal(ctx, p.found, "the BelayRelease has changed again, "+
		"and that change was refused"))
}

// underWay reports a run that is running. One that has a problem may take long, so the report then also says whether a
// newer input is waiting for it.
func (p *pass) underWay(ctx context.Context) report {
	r := p.openRun()
	if r.cause == nil || p.br.DeletionTimestamp != nil || p.found.Seen.File == "" {
		return r
	}
	if in, err := p.readInput(ctx); err == nil && in.Digest() != p.found.Seen.File {
		r.message += ". A newer change will be used when this run has paused or ended."
	}
	return r
}

func publicInput(in resource.Input, revision int) *v1alpha1.Input {
	return &v1alpha1.Input{ID: in.PublicID(), ChartDigest: in.Pin, Revision: int32(revision)}
}

// noteStarted puts a run's input into the status as soon as the run has taken it. An uninstall by Helm would leave no
// other trace of it.
func (p *pass) noteStarted() {
	if p.memo.starting == nil || resource.IsUnplanned(p.found) {
		return
	}
	if p.found.Seen.Phase != release.Refused {
		p.status.LastInput = p.memo.starting
	}
	if !p.found.Seen.Phase.Moving() { // until then, a write of the status may be lost
		p.memo.starting = nil
	}
}

func (p *pass) readInput(ctx context.Context) (in resource.Input, _ error) {
	reader := resource.Reader{Cluster: p.keeper.Runs.Cluster}
	var chartErr error
	valuesErr := parallel.Do(
		func() (err error) {
			in.Values, err = reader.Values(ctx, p.br)
			return err
		},
		func() error {
			published, err := reader.Locate(ctx, p.br)
			if chartErr = err; err == nil {
				in.Chart, chartErr = p.charts.get(p.key, published, p.memo.chartSince, resource.Interval(p.br))
			}
			return nil
		})
	return in, cmp.Or(valuesErr, chartErr)
}

func (p *pass) goal(in resource.Input) resource.Goal {
	goal := p.keeper.Goal(in)
	asked := p.memo.request.redeploy
	goal.Redeploy = asked != "" && asked != p.status.LastRedeploy
	if last := p.status.LastInput; last != nil {
		goal.Earlier = resource.Memory{Revision: int(last.Revision), HadInput: last.ID == in.PublicID()}
	}
	return goal
}

// One commit can change a resource, its values, its dependencies and its chart, and those reach the cluster one by one.
// A run that began with only some of them would run its hooks for an input that nobody has meant.
const (
	commitSettles = 2 * time.Second
	// artifactSettles is longer, since Flux begins to apply a commit only once its artifact is there.
	artifactSettles = 5 * time.Second
)

// settleTime is how long a new input must stay the same before it is deployed.
func settleTime(br *v1alpha1.BelayRelease) time.Duration {
	switch {
	case br.Spec.Source.FluxRef != nil:
		return artifactSettles
	case len(br.Spec.ValuesFrom) > 0, len(br.Spec.DependsOn) > 0:
		return commitSettles
	default:
		return 0
	}
}

// give starts a run with the input, or continues the one that is on hold with it, once it is the release's turn.
func (p *pass) give(ctx context.Context, in resource.Input) report {
	if wait := settleTime(p.br) - p.now.Sub(p.memo.inputSince); wait > 0 {
		return p.settling(wait)
	}
	if blocked, isBlocked := p.awaitDependencies(ctx); isBlocked {
		return blocked
	}
	if !p.found.Seen.Phase.Held() && !p.slots.take(p.key, p.now) {
		return p.queued()
	}
	p.memo.refusal = ""
	p.putOffNextTry()
	p.memo.moving.Store(release.Running)
	started, err := p.keeper.Give(ctx, p.found, in)
	if started == nil {
		p.memo.moving.Store(release.Phase(""))
	}
	_, isRefused := errors.AsType[*runs.RefusedError](err)
	if started == nil && (err == nil || isRefused && p.found.Seen.Phase.Held()) {
		// The journal says what has come of the fix.
		return report{again: atOnce, keepsBackoff: isRefused}
	}
	if err != nil {
		return p.failed(err)
	}
	p.takeRedeploy()
	p.memo.starting = publicInput(in, started.State().Revision)
	return p.following(started.State().Status())
}

// retryRefused plans a refused input again from time to time, since its cause may lie outside it, as a missing right or
// CRD does. That writes nothing. The release gets the input again only once the plan passes.
func (p *pass) retryRefused(ctx context.Context, goal resource.Goal, in resource.Input) report {
	if !p.now.Before(p.memo.nextTry) {
		p.correctBeforePlanning(ctx)
		plan, err := p.keeper.Plan(ctx, p.found, in)
		if err == nil {
			return p.give(ctx, in)
		}
		p.memo.refusal = plan.Refused
		p.putOffNextTry()
	}
	return p.refused(goal)
}

// correctBeforePlanning is for drift that has come just before the input, or in a freeze. Its conflict would otherwise
// refuse the input for good, although the spec asks for such edits to be undone.
func (p *pass) correctBeforePlanning(ctx context.Context) {
	if p.br.Spec.Drift != v1alpha1.CorrectDrift || p.found.Index.Deployed() == 0 {
		return
	}
	comparison, err := drift.ReadListed(ctx, p.keeper.Runs.Cluster, p.br.Namespace, p.br.Name, p.found.Index)
	if logs.Dropped(ctx, "reading the deployed revision", err); err == nil {
		p.lookForDrift(ctx, comparison)
	}
}

func (p *pass) putOffNextTry() {
	p.memo.nextTry = p.now.Add(p.memo.backoff(p.now, resource.Interval(p.br)))
}

// andAgain follows a change that the next pass is to report.
func (p *pass) andAgain(err error) report {
	if err != nil {
		return p.failed(err)
	}
	return report{again: atOnce}
}
