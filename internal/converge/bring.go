package converge

import (
	"context"
	"slices"
	"time"

	"github.com/belay/belay/internal/control/runs"
	"github.com/belay/belay/internal/plan/planner"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/internal/store/record"
	"github.com/belay/belay/internal/util/logs"
	"github.com/belay/belay/release"
)

// Desired is an input, and how it is to be deployed.
type Desired struct {
	// Spec has the options of a run.
	Spec release.Spec
	// Membership goes into the run's journal. Its File and Fixes name the input.
	Membership run.Membership
	// HadBase and Again are as in a Goal.
	HadBase, Again bool
	// Base is called only if the base is needed, since it may have to fetch a chart.
	Base  func(context.Context) (*bundle.Input, error)
	Fixes []Fix
	// Replacing is the answer with which a new base ends a hold. It says why, and what becomes of changed hooks.
	Replacing release.Answer
	// FixID, if set, is the ID of a fix in place, by which the caller can find what came of it.
	FixID string
	By    run.Person
	// AskedAt is when the caller began, if that matters to the order of runs.
	AskedAt time.Time
	// Approval is one that a person has given to a Preview.
	Approval *bundle.Approval
	// StillWanted is asked just before anything is changed. If it fails, nothing is.
	StillWanted func(context.Context) error
}

// Fix is values on top of the base.
type Fix struct {
	ID     string
	Values *bundle.Input
	// Answer has the rest of the decision, and Confirmed is set if an API server has confirmed the name in that.
	Answer    release.Answer
	Confirmed bool
}

// Author is who has given it.
func (f Fix) Author() run.Person { return run.Person{Name: f.Answer.By, Confirmed: f.Confirmed} }

// Goal names the input.
func (d Desired) Goal() Goal {
	return Goal{Base: d.Membership.File, Fixes: d.Membership.Fixes, HadBase: d.HadBase, Again: d.Again}
}

// Bring carries the action out that the release calls for, and does not wait for the run. It returns a run only if it
// has started one.
func (r Release) Bring(ctx context.Context, found Found, desired Desired) (Action, *runs.Run, error) {
	action := desired.Goal().ActionFor(found.Seen)
	switch action {
	case Nothing:
		return action, nil, nil
	case Resume:
		logs.Dropped(ctx, "resuming a run", r.Resume(ctx, found)) // the next look tries again
		return action, nil, nil
	}
	d, err := r.assemble(ctx, found, desired, action)
	if err != nil {
		return action, nil, err
	}
	if action == FixInPlace || action == ReplaceInPlace {
		return action, nil, r.fixInPlace(ctx, found, d, action)
	}
	started, err := r.Runs.Start(ctx, d.startRequest(found))
	return action, started, err
}

// Plan says what the input would change, whichever way it gets there. It writes nothing.
func (r Release) Plan(ctx context.Context, found Found, desired Desired) (release.Plan, error) {
	action := Start
	if desired.Goal().ActionFor(found.Seen) == Amend {
		action = Amend
	}
	d, err := r.assemble(ctx, found, desired, action)
	if err != nil {
		return release.Plan{}, err
	}
	return r.Runs.Plan(ctx, d.startRequest(found))
}

// PlanFix is Plan for the preview of a fix. It knows which hooks a run that is on hold has run already.
func (r Release) PlanFix(ctx context.Context, found Found, desired Desired, withIdleKeys bool) (release.Plan, error) {
	action := desired.Goal().ActionFor(found.Seen)
	if action != FixInPlace && action != Amend {
		action = Start
	}
	d, err := r.assemble(ctx, found, desired, action)
	if err != nil {
		return release.Plan{}, err
	}
	if action == FixInPlace {
		return r.Runs.PlanFixOf(ctx, found.Journal, d.fixCommand(found, action), d.input, withIdleKeys)
	}
	request := d.startRequest(found)
	request.WithIdleKeys = withIdleKeys
	return r.Runs.Plan(ctx, request)
}

// Preview says what Bring would do with a release that needs a new run or a fix. It writes nothing.
func (r Release) Preview(
	ctx context.Context, found Found, desired Desired, outlook planner.Outlook,
) (runs.Preview, error) {
	action := desired.Goal().ActionFor(found.Seen)
	d, err := r.assemble(ctx, found, desired, action)
	if err != nil {
		return runs.Preview{}, err
	}
	if action == FixInPlace || action == ReplaceInPlace {
		return r.Runs.PreviewFix(ctx, found.Journal, d.fixCommand(found, action), d.input, outlook)
	}
	return r.Runs.Preview(ctx, d.startRequest(found), outlook)
}

// delivery is what a release is given, as a new run or as a fix of the one that is on hold.
type delivery struct {
	Desired
	input *bundle.Input
	// latest is the newest of the fixes in the input. Its options hold for all of them.
	latest Fix
}

// assemble gathers the base and the fixes, and leaves out what the release has already.
func (r Release) assemble(ctx context.Context, found Found, desired Desired, action Action) (d delivery, err error) {
	d = delivery{Desired: desired, input: &bundle.Input{}}
	if action != FixInPlace {
		d.input, err = desired.Base(ctx)
		if err != nil {
			return d, err
		}
	}
	d.input.Approval = desired.Approval
	for _, fix := range desired.Fixes {
		if (action == FixInPlace || action == Amend) && slices.Contains(found.Seen.Fixes, fix.ID) {
			continue
		}
		d.input.Fixes = append(d.input.Fixes, fix.Values.Values)
		d.input.Sensitive = append(d.input.Sensitive, fix.Values.Sensitive...)
		d.latest = fix
	}
	if action == Amend { // the record also has the fixes that people have made to this release alone
		current, err := record.For(r.Runs.Cluster, found.Journal.State.Ref()).Get(ctx, found.Seen.Revision)
		if err != nil {
			return d, err
		}
		if d.latest.Answer.By != "" { // the new revision has nothing else that is new
			d.By = d.latest.Author()
		}
		d.input.Values = current.Config
		d.input.Sensitive = append(d.input.Sensitive, found.Journal.Sensitive...)
	}
	return d, nil
}

func (d delivery) startRequest(found Found) runs.StartRequest {
	answer := d.latest.Answer
	spec := d.Spec
	spec.ResetValues = true
	spec.ForceConflicts = spec.ForceConflicts || answer.ForceConflicts
	spec.TakeOwnership = spec.TakeOwnership || answer.TakeOwnership
	spec.NoPreflight = spec.NoPreflight || answer.NoPreflight
	spec.SkipCRDs = spec.SkipCRDs || answer.SkipCRDs
	spec.ReplaceObjects = slices.Concat(spec.ReplaceObjects, answer.ReplaceObjects)
	spec.PruneFirst = slices.Concat(spec.PruneFirst, answer.PruneFirst)
	spec.Verification = run.VerificationAfter(spec.Verification, answer)
	request := runs.StartRequest{
		Spec:        spec,
		Input:       d.input,
		Membership:  &d.Membership,
		By:          d.By.Name,
		Confirmed:   d.By.Confirmed,
		StillWanted: d.StillWanted,
		AskedAt:     d.AskedAt,
	}
	if found.Seen.File == d.Membership.File && found.Seen.Phase.Ended() {
		choice := answer.Hooks
		if d.latest.ID == "" || slices.Contains(found.Seen.Fixes, d.latest.ID) {
			choice = release.KeepHooks // the input is the same, so a hook can differ only by chance
		}
		request.Amends = found.Journal.State.Amendment(choice)
	}
	return request
}

func (r Release) fixInPlace(ctx context.Context, found Found, d delivery, action Action) error {
	if err := d.StillWanted(ctx); err != nil { // fetching the base can take long
		return err
	}
	_, err := r.Runs.Decide(ctx, r.Namespace, r.Name, d.fixCommand(found, action), d.input)
	return err
}

func (d delivery) fixCommand(found Found, action Action) run.Command {
	answer, confirmed := d.latest.Answer, d.latest.Confirmed
	if action == ReplaceInPlace {
		answer = d.Replacing
	}
	if answer.By == "" {
		answer.By, confirmed = d.By.Name, d.By.Confirmed
	}
	command := run.Command{
		ID:            d.FixID,
		Action:        release.ActionFix,
		Answer:        run.ReplacingVerification(answer, run.VerificationAfter(d.Spec.Verification, answer)),
		Confirmed:     confirmed,
		ReplacesInput: action == ReplaceInPlace,
		Membership:    &d.Membership,
	}
	if d.Membership.IsOfResource() { // its spec has all of the run's options
		command.Options = new(d.startRequest(found).Spec.Options)
	}
	command.Values = nil // they are in the input
	command.Hold = found.Seen.Hold
	command.Limits = d.Spec.Limits
	return command
}
