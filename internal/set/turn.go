package set

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	apiwait "k8s.io/apimachinery/pkg/util/wait"

	"github.com/belay/belay/internal/control/runs"
	"github.com/belay/belay/internal/resource"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/rules/words"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/release"
)

const (
	// mostLooks bounds a turn in which other commands keep changing the release.
	mostLooks = 12
	// poll is how often a command looks while it waits for another, or for a person.
	poll = time.Second
	// jobPatience is how long an approver leaves a run to the command that has been waiting for the approval.
	jobPatience = 10 * time.Second
)

// errOvertaken means that nothing was changed, since another command has acted on the release after it was looked at.
var errOvertaken = errors.New("other commands keep changing the release")

// turn is one member's turn. It looks at the release, does what that needs, and looks again, until the release has its
// input or waits for a person. Each of its steps reports whether the turn is over.
type turn struct {
	*Set
	*member
	// hasGiven is set once the input has been given, so that one which is refused or fails is not given again. refusal
	// is what has come of a fix.
	hasGiven bool
	refusal  error
	// hasFollowed is set once a run has been followed, and so may have changed the cluster.
	hasFollowed bool
}

// take returns only errors that say nothing of the release, as when contact is lost.
func (t *turn) take(ctx context.Context) error {
	if len(t.before) > 0 && (t.inputErr != nil || len(t.file.Spec.ValuesFrom) > 0) {
		t.readInput(ctx, t.member, t.reader)
	}
	for range mostLooks {
		isOver, err := t.step(ctx)
		if (isOver || err != nil) && !errors.Is(err, errOvertaken) {
			return t.conclude(ctx, err)
		}
	}
	t.showRefusal(t.member, errOvertaken)
	return nil
}

// pass is the turn of a member that must wait. An older command must still not deploy what its file has taken back.
func (t *turn) pass(ctx context.Context) error {
	if !t.need.hasInput() {
		return nil
	}
	if t.termsFor(t.member).isOtherFile {
		t.dropProposal(ctx, t.member)
	}
	if err := t.confirm(ctx); !errors.Is(err, errOvertaken) {
		return t.conclude(ctx, err)
	}
	return nil
}

func (t *turn) conclude(ctx context.Context, err error) error {
	_, isRefused := errors.AsType[*runs.RefusedError](err)
	switch {
	case err == nil, ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, journal.ErrOutdated):
		t.showOutdated(t.member, err)
	case isRefused, trouble.Classify(err).Kind == trouble.BadInput:
		t.showRefusal(t.member, err)
	default:
		return fmt.Errorf("%s: %w", t.key(), err)
	}
	return nil
}

// look reads the proposal first. Whoever deletes that has started its run before.
func (t *turn) look(ctx context.Context) (err error) {
	if t.proposal != nil {
		if t.proposal, err = t.proposals.Reread(ctx, t.proposal); err != nil {
			return err
		}
	}
	if t.found, err = t.keeper.Look(ctx); err != nil {
		return err
	}
	return t.judge(ctx, t.member)
}

func (t *turn) step(ctx context.Context) (isOver bool, _ error) {
	if err := t.look(ctx); err != nil {
		return true, err
	}
	if t.mustLeave(t.member) {
		t.showDiffers(t.member)
		return true, nil
	}
	waitsForOtherRun := t.need == needsPerson && t.found.Seen.File != t.input.Digest()
	if !t.need.mayNeedRun() && t.need != needsInput && !waitsForOtherRun && !t.termsFor(t.member).isAborted {
		t.dropProposal(ctx, t.member)
	}
	keeper := t.keeperFor(t.member)
	switch t.need {
	case needsInput:
		t.showRefusal(t.member, t.inputErr)
	case needsNothing:
		if err := t.confirm(ctx); err != nil {
			return true, err
		}
		return true, t.verify(ctx)
	case needsAdoption:
		return false, t.adopt(ctx)
	case needsEnding:
		return false, t.asNewest(ctx, func() error {
			return keeper.EndProposal(ctx, t.found, "the BelayRelease is back at the chart and values "+
				"that are deployed")
		})
	case needsWithdrawal:
		return false, t.asNewest(ctx, func() error { return keeper.WithdrawOffer(ctx, t.found) })
	case needsRun:
		return t.give(ctx)
	case needsFollowing:
		return t.join(ctx)
	case needsResuming:
		return false, t.asNewest(ctx, func() error { return t.resume(ctx) })
	case needsRest:
		return false, t.awaitRest(ctx)
	case needsPerson, needsHookChoice, needsRedeploy:
		t.showStanding(t.member)
	}
	return true, nil
}

func (t *turn) adopt(ctx context.Context) error {
	if err := t.recordsOf(t.member).KeepAdoption(ctx, t.found.Index.LastRecord(), t.input.Digest()); err != nil {
		return err
	}
	_, err := t.keeperFor(t.member).Adopt(ctx, t.found, t.input, resource.Due)
	return err
}

// give starts a run with the input, or continues the one that is on hold with it.
func (t *turn) give(ctx context.Context) (isOver bool, _ error) {
	switch err := t.checkNewest(t.member, t.found.Index); {
	case t.hasGiven:
		return true, cmp.Or(t.refusal, trouble.Bad("its run has not accepted the file; see belay status"))
	case err != nil:
		return true, err
	case t.hadProposal && t.proposal == nil:
		return true, fmt.Errorf("%w: its plan has been withdrawn", journal.ErrOutdated)
	case t.needsApproval(t.member):
		t.showPhase(t.member, release.AwaitingApproval)
		return true, nil
	case t.leavesToJob.Load() && t.proposal != nil:
		t.awaitJob(ctx)
		return false, nil
	}

	keeper := t.keeperFor(t.member)
	keeper.StillWanted = t.checkAsFound
	isFix := t.found.Seen.Phase.Held() && t.found.Seen.File != ""
	if isFix {
		if err := t.confirm(ctx); err != nil {
			return true, err
		}
		t.showResuming(t.member)
	}
	started, err := keeper.Give(ctx, t.found, t.input)
	if _, isOpen := errors.AsType[*runs.OpenRunError](err); isOpen {
		return false, nil
	}
	if _, isRefused := errors.AsType[*runs.RefusedError](err); isRefused && isFix {
		t.hasGiven, t.refusal = true, err
		return false, nil // the journal says whether only changed hooks are in the way
	}
	if err != nil {
		return true, err
	}
	t.hasGiven, t.redeploy = true, false
	if started != nil {
		t.showRun(t.member, started.State().Status())
	}
	t.dropProposal(ctx, t.member)
	if started == nil {
		return false, nil
	}
	return t.follow(ctx, started)
}

// awaitJob gives the command that has been waiting for the approval the time to start the run. That has the rights
// which the run was planned with, and which the approver may lack.
func (t *turn) awaitJob(ctx context.Context) {
	err := apiwait.PollUntilContextTimeout(ctx, poll/4, jobPatience, false, func(ctx context.Context) (bool, error) {
		p, err := t.proposals.Reread(ctx, t.proposal)
		return err == nil && p == nil, nil
	})
	if err != nil {
		t.leavesToJob.Store(false)
	}
}

// join follows a run that has the input already, and takes it over if its process is gone.
func (t *turn) join(ctx context.Context) (isOver bool, _ error) {
	t.redeploy = false
	t.showRun(t.member, t.runs.StatusOf(t.found.Journal))
	if err := t.confirm(ctx); err != nil {
		return true, err
	}
	r, err := t.runs.Find(ctx, t.file.Namespace, t.file.Name)
	switch {
	case errors.Is(err, journal.ErrNoRelease), err == nil && r.State().ID != t.found.Seen.Run:
		return false, nil
	case err != nil:
		return true, err
	}
	return t.follow(ctx, r)
}

func (t *turn) resume(ctx context.Context) error {
	if resource.IsFrozen(t.found) {
		return t.passFreeze(ctx)
	}
	retry := run.Command{Action: release.ActionRetry}
	retry.Hold, retry.Reason = t.found.Seen.Hold, "belay apply continues it"
	t.showResuming(t.member)
	_, err := t.runs.Decide(ctx, t.file.Namespace, t.file.Name, retry, nil)
	return ignoreRefusal(err) // another command may have been first
}

func ignoreRefusal(err error) error {
	if _, isRefused := errors.AsType[*runs.RefusedError](err); isRefused {
		return nil
	}
	return err
}

// follow shows a run until it holds or ends. One that another command has started may then still need this one's input.
func (t *turn) follow(ctx context.Context, r *runs.Run) (isOver bool, _ error) {
	t.hasFollowed = true
	status, err := r.Follow(ctx, func(status release.Status) bool {
		t.showRun(t.member, status)
		return true
	})
	if err != nil {
		return true, err
	}
	t.showRun(t.member, status)
	isToOverride := t.override != nil && words.IsFrozen(status)
	return status.Phase == release.Succeeded || t.hasGiven && !isToOverride, nil
}

// awaitRest waits for a run with another input, for as long as the lock timeout says, and for long enough to tell
// whether its process is gone. Such a run is then paused if a file has started it, so that it can take this input.
func (t *turn) awaitRest(ctx context.Context) error {
	var open release.Status
	patience := max(time.Duration(t.spec.LockTimeout), journal.Silence+2*poll)
	err := apiwait.PollUntilContextTimeout(ctx, poll, patience, true, func(context.Context) (bool, error) {
		found, err := t.keeper.Look(ctx)
		switch {
		case err != nil && trouble.Classify(err).MayPass():
			return false, nil
		case err != nil, found.Journal == nil:
			open = release.Status{}
			return true, err
		}
		t.found, open = found, t.runs.StatusOf(found.Journal)
		if found.Journal.PendingSuccessor() != nil {
			_, err := t.runs.Find(ctx, t.file.Namespace, t.file.Name) // which begins that rollback
			return true, err
		}
		t.showWaitingFor(t.member, open)
		return !open.Phase.Moving() || open.OwnerLost, nil
	})
	isOfFile := t.found.Seen.File != ""
	switch {
	case err != nil && !apiwait.Interrupted(err):
		return err
	case !open.Phase.Moving(), open.OwnerLost && !isOfFile && t.termsFor(t.member).options.Supersede:
		return nil
	case !open.OwnerLost || !isOfFile:
		return &runs.RefusedError{Message: (&runs.OpenRunError{Status: open}).Error()}
	}
	return t.asNewest(ctx, func() error {
		pause := run.Command{Action: release.ActionPause, Interrupted: true}
		pause.Reason = "its Belay process had died, and a changed file was waiting"
		r, err := t.runs.Decide(ctx, t.file.Namespace, t.file.Name, pause, nil)
		if err == nil {
			_, err = r.Follow(ctx, func(release.Status) bool { return true })
		}
		return ignoreRefusal(err)
	})
}
