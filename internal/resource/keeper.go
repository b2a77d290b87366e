package resource

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/belay/belay/api/v1alpha1"
	"github.com/belay/belay/internal/control/runs"
	"github.com/belay/belay/internal/converge"
	"github.com/belay/belay/internal/plan/planner"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/release"
)

// Keeper acts on the release of one resource.
type Keeper struct {
	converge.Release
	// Spec has the options of its runs.
	Spec  release.Spec
	Hooks release.HookChoice
	// By starts its runs and makes its fixes.
	By run.Person
	// StillWanted is asked just before anything is changed. If it fails, nothing is.
	StillWanted func(context.Context) error
	// AskedAt and Approval are as in converge.Desired.
	AskedAt  time.Time
	Approval *bundle.Approval

	// options identifies the resource's own, whatever a caller adds to Spec.
	options string
}

// NewKeeper sends no request. Beside an error, which is bad input, the keeper can still look at the release.
func NewKeeper(r *v1alpha1.BelayRelease, controller runs.Controller, by run.Person) (Keeper, error) {
	spec, err := RunSpec(r)
	return Keeper{
		Release:     converge.Release{Runs: controller, Namespace: r.Namespace, Name: r.Name, Owner: run.OfResource},
		Spec:        spec,
		Hooks:       hookChoice(r.Spec.ChangedHooks),
		By:          by,
		StillWanted: func(context.Context) error { return nil },
		options:     optionsID(spec),
	}, err
}

// Goal is what the resource wants, given its input.
func (k Keeper) Goal(in Input) Goal {
	return Goal{Input: in.Digest(), Options: k.options, Hooks: k.Hooks, Account: k.Runs.Account}
}

// Give gives the input to a release that is Due, Fixable or Refused, and does not wait for the run. It returns a run
// only if it has started one.
func (k Keeper) Give(ctx context.Context, found converge.Found, in Input) (*runs.Run, error) {
	if found.Seen.Phase == release.Refused {
		var err error
		if found, err = k.Tidy(ctx, found); err != nil {
			return nil, err
		}
	}
	_, started, err := k.Bring(ctx, found, k.desired(found, in))
	return started, err
}

// Plan says what the input would change. It writes nothing.
func (k Keeper) Plan(ctx context.Context, found converge.Found, in Input) (release.Plan, error) {
	return k.Release.Plan(ctx, found, k.desired(found, in))
}

// Preview says what Give would do. It writes nothing.
func (k Keeper) Preview(
	ctx context.Context, found converge.Found, in Input, outlook planner.Outlook,
) (runs.Preview, error) {
	return k.Release.Preview(ctx, found, k.desired(found, in), outlook)
}

func (k Keeper) desired(found converge.Found, in Input) converge.Desired {
	goal := k.Goal(in)
	const reason = "the BelayRelease has changed"
	desired := converge.Desired{
		Spec:        k.Spec,
		Membership:  run.Membership{Name: run.OfResource, File: goal.Input, Fixes: []string{goal.Options}},
		Base:        func(context.Context) (*bundle.Input, error) { return in.bundled() },
		Again:       true, // its caller has judged that
		Replacing:   release.Answer{Reason: reason, Hooks: k.Hooks},
		FixID:       fmt.Sprint(goal.fixID(found), "-", time.Now().UnixMilli()),
		By:          k.By,
		StillWanted: k.StillWanted,
		AskedAt:     k.AskedAt,
		Approval:    k.Approval,
	}
	if seen := found.Seen; seen.File == goal.Input && seen.Phase.Held() {
		// Only the way of deploying it has changed. That is a fix with no values, under which a person's own fix
		// stands.
		desired.Membership.Amended = seen.Amended
		desired.Membership.Fixes = append(desired.Membership.Fixes, desired.FixID)
		answer := release.Answer{Reason: reason}
		desired.Fixes = []converge.Fix{{ID: desired.FixID, Values: &bundle.Input{}, Answer: answer}}
	}
	return desired
}

// EndProposal ends a run that is on hold and has changed nothing. Its input does not count as turned down.
func (k Keeper) EndProposal(ctx context.Context, found converge.Found, reason string) error {
	return k.decide(ctx, found, run.Command{Action: release.ActionSupersede, Answer: release.Answer{Reason: reason}})
}

// ContinueAfterFreeze is for a run that IsFrozen. The run looks for freezes again.
func (k Keeper) ContinueAfterFreeze(ctx context.Context, found converge.Found) error {
	if err := k.StillWanted(ctx); err != nil {
		return err
	}
	answer := release.Answer{Reason: "the freeze has ended"}
	return k.decide(ctx, found, run.Command{Action: release.ActionRetry, Answer: answer})
}

// EndUninstall aborts an uninstall that a resource has begun.
func (k Keeper) EndUninstall(ctx context.Context, found converge.Found) error {
	answer := release.Answer{Reason: "no BelayRelease asks for the uninstall any more"}
	return k.decide(ctx, found, run.Command{Action: release.ActionAbort, Answer: answer})
}

// WithdrawOffer is for a release that is OfferOutdated. Its run stays on hold.
func (k Keeper) WithdrawOffer(ctx context.Context, found converge.Found) error {
	err := k.decide(ctx, found, run.Command{Action: release.ActionFix, Withdraws: true})
	if _, isRefused := errors.AsType[*runs.RefusedError](err); isRefused { // as a fix that changes nothing is
		return nil
	}
	return err
}

func (k Keeper) decide(ctx context.Context, found converge.Found, command run.Command) error {
	command.Hold, command.By, command.Confirmed = found.Seen.Hold, k.By.Name, k.By.Confirmed
	_, err := k.Runs.Decide(ctx, k.Namespace, k.Name, command, nil)
	return err
}

// HasBegunUninstall reports whether the last that the resource has done to its release was to start an uninstall.
func HasBegunUninstall(found converge.Found) bool {
	origin, _ := found.Index.LastOrigin()
	return origin.Input == uninstalling
}

// Uninstall starts the uninstall, and does not wait for it. It ends a run that is on hold, unless a person has paused
// that.
func (k Keeper) Uninstall(ctx context.Context) error {
	spec := release.Spec{Operation: release.Uninstall, Release: k.Name, Namespace: k.Namespace, Limits: k.Spec.Limits}
	spec.Reason = "the BelayRelease was deleted"
	spec.RequireApproval = k.Spec.RequireApproval
	spec.ApproveDeletions = k.Spec.ApproveDeletions
	spec.NoHooks = k.Spec.NoHooks
	spec.KeepHistory = k.Spec.KeepHistory
	spec.Cascade = k.Spec.Cascade
	_, err := k.Runs.Start(ctx, runs.StartRequest{
		Spec:        spec,
		Membership:  &run.Membership{Name: run.OfResource, File: uninstalling},
		By:          k.By.Name,
		Confirmed:   k.By.Confirmed,
		StillWanted: k.StillWanted,
	})
	return err
}
