package set

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	apiwait "k8s.io/apimachinery/pkg/util/wait"

	"github.com/belay/belay/internal/control/runs"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/internal/util/logs"
	"github.com/belay/belay/release"
)

const (
	// mostLooks bounds a turn in which other commands keep changing the release.
	mostLooks = 12
	// poll is how often a command looks while it waits for another, or for a person.
	poll = time.Second
	// jobsChance is how long an approver leaves a run to the command that has been waiting for the approval.
	jobsChance = 10 * time.Second
)

// errOvertaken means that another command has acted on the release since it was looked at. Nothing was changed.
var errOvertaken = errors.New("another command has changed the release meanwhile")

// turn is one member's turn. It looks at the release, does what that needs, and looks again, until the release has its
// input or waits for a person.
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
		t.readInput(ctx, t.member)
	}
	err := errOvertaken
	for looks := 0; errors.Is(err, errOvertaken) && looks < mostLooks; looks++ {
		if err = t.look(ctx); err == nil {
			err = t.act(ctx)
		}
	}
	_, isRefused := errors.AsType[*runs.RefusedError](err)
	switch {
	case err == nil, ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, journal.ErrOutdated):
		t.showOutdated(t.member, err)
	case isRefused, errors.Is(err, errOvertaken), trouble.Classify(err).Kind == trouble.BadInput:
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
	t.judge(ctx, t.member)
	return nil
}

// act does what the release needs. It returns errOvertaken, or again's error, to have the release looked at once more.
func (t *turn) act(ctx context.Context) error {
	keeper := t.keeperFor(t.member)
	if t.isApproving && t.differsFromPlan() {
		t.showDiffers(t.member)
		return nil
	}
	switch t.need {
	case needsInput:
		t.showRefusal(t.member, t.inputErr)
	case needsNothing:
		return t.verify(ctx)
	case needsAdoption:
		_, err := keeper.Adopt(ctx, t.found, t.input, t.goalFor(t.member).Judge(t.found))
		return again(err)
	case needsEnding:
		return again(t.asNewest(ctx, func() error {
			return keeper.EndProposal(ctx, t.found, "the BelayRelease is back at the input that is deployed")
		}))
	case needsWithdrawal:
		return again(t.asNewest(ctx, func() error { return keeper.WithdrawOffer(ctx, t.found) }))
	case needsRun:
		return t.give(ctx)
	case needsFollowing:
		return t.join(ctx)
	case needsResuming:
		return t.asNewest(ctx, func() error { return t.resume(ctx) })
	case needsRest:
		return t.awaitRest(ctx)
	case needsPerson, needsHookChoice, needsRedeploy:
		t.showStanding(t.member)
	}
	return nil
}

// again asks for another look, unless there is an error.
func again(err error) error { return cmp.Or(err, errOvertaken) }

// checkNewest fails if a command that began after this one has acted on the release, or has proposed another input.
func (s *Set) checkNewest(m *member, index journal.RevisionIndex) error {
	askedAt := s.runs.Cluster.SharedTime(s.askedAt)
	if m.proposal != nil && m.ownProposal() == nil && m.proposal.AskedAt.After(askedAt) {
		return fmt.Errorf("%w: %s has planned another input after this command began", journal.ErrOutdated,
			m.proposal.By.Name)
	}
	return index.CheckNoneNewer(journal.Turn{AskedAt: askedAt, PassesOpenRun: true})
}

// asNewest decides on the open run, unless a newer command has. It keeps older commands from doing so afterwards.
func (t *turn) asNewest(ctx context.Context, decide func() error) error {
	if err := t.checkNewest(t.member, t.found.Index); err != nil {
		return err
	}
	if err := t.confirm(ctx); err != nil {
		return err
	}
	return decide()
}

// confirm notes in the newest journal when this command began. An approval is no new input, and so notes nothing.
func (t *turn) confirm(ctx context.Context) error {
	if t.found.Journal == nil || t.isApproving {
		return nil
	}
	err := journal.For(t.runs.Cluster, t.found.Journal.State.Ref()).Confirm(ctx, t.runs.Cluster.SharedTime(t.askedAt))
	if errors.Is(err, journal.ErrGone) {
		return errOvertaken
	}
	return err
}

// give starts a run with the input, or continues the one that is on hold with it.
func (t *turn) give(ctx context.Context) error {
	keeper := t.keeperFor(t.member)
	switch err := t.checkNewest(t.member, t.found.Index); {
	case t.hasGiven:
		return cmp.Or(t.refusal, trouble.Bad("its run has not taken the input; see belay status"))
	case err != nil:
		return err
	case t.hadProposal && t.ownProposal() == nil && t.proposal == nil:
		return fmt.Errorf("%w: its plan no longer awaits approval", journal.ErrOutdated)
	case keeper.Approval == nil && (keeper.Spec.RequireApproval || t.preview != nil && t.preview.NeedsApproval):
		t.showPhase(t.member, release.AwaitingApproval)
		return nil
	case t.leftToJob(ctx):
		return errOvertaken
	}

	keeper.StillWanted = t.checkAsFound
	isFix := t.found.Seen.Phase.Held() && t.found.Seen.File != ""
	if isFix {
		if err := t.confirm(ctx); err != nil {
			return err
		}
		t.showPhase(t.member, release.Running) // so that a caller that is stopped now pauses the run
	}
	started, err := keeper.Give(ctx, t.found, t.input)
	if _, isOpen := errors.AsType[*runs.OpenRunError](err); isOpen || errors.Is(err, errOvertaken) {
		return errOvertaken
	}
	if _, isRefused := errors.AsType[*runs.RefusedError](err); isRefused && isFix {
		t.hasGiven, t.refusal = true, err
		return errOvertaken // the journal says whether only changed hooks are in the way
	}
	if err != nil {
		return err
	}
	t.hasGiven, t.redeploy = true, false
	if started == nil {
		t.dropProposal(ctx)
		return errOvertaken
	}
	t.showRun(t.member, started.State().Status())
	t.dropProposal(ctx)
	return t.follow(ctx, started)
}

// checkAsFound is asked once the release is locked. Two commands with the same files must not both deploy them.
func (t *turn) checkAsFound(ctx context.Context) error {
	index, err := journal.ListRevisions(ctx, t.runs.Cluster, t.file.Namespace, t.file.Name)
	switch {
	case err != nil:
		return err
	case index.LastRecord().UID != t.found.Index.LastRecord().UID:
		return errOvertaken
	default:
		return t.checkNewest(t.member, index)
	}
}

// leftToJob reports whether the command that has been waiting for the approval has started the run. It has the rights
// that the run was planned with, which the approver may lack.
func (t *turn) leftToJob(ctx context.Context) bool {
	if !t.leavesToJob.Load() || t.proposal == nil {
		return false
	}
	err := apiwait.PollUntilContextTimeout(ctx, poll/4, jobsChance, false, func(ctx context.Context) (bool, error) {
		p, err := t.proposals.Reread(ctx, t.proposal)
		return err == nil && p == nil, nil
	})
	if err != nil {
		t.leavesToJob.Store(false)
	}
	return true
}

// dropProposal removes one that a run has taken over.
func (t *turn) dropProposal(ctx context.Context) {
	if p := t.ownProposal(); p != nil {
		logs.Dropped(ctx, "deleting a plan that has been used", t.proposals.Delete(ctx, p)) // the next command does
		t.hadProposal = false
	}
}

// join follows a run that has the input already, and takes it over if its process is gone.
func (t *turn) join(ctx context.Context) error {
	t.redeploy = false
	t.showRun(t.member, t.runs.StatusOf(t.found.Journal))
	if err := t.confirm(ctx); err != nil {
		return err
	}
	r, err := t.runs.Find(ctx, t.file.Namespace, t.file.Name)
	switch {
	case errors.Is(err, journal.ErrNoRelease), err == nil && r.State().ID != t.found.Seen.Run:
		return errOvertaken
	case err != nil:
		return err
	}
	return t.follow(ctx, r)
}

func (t *turn) resume(ctx context.Context) error {
	answer := release.Answer{Hold: t.found.Seen.Hold, Reason: "belay apply continues it"}
	t.showRun(t.member, t.runs.StatusOf(t.found.Journal))
	t.showPhase(t.member, release.Running)
	_, err := t.runs.Decide(ctx, t.file.Namespace, t.file.Name, run.Command{Action: release.ActionRetry, Answer: answer}, nil)
	return again(ignoreRefusal(err))
}

// ignoreRefusal is for a decision that another command may have made first.
func ignoreRefusal(err error) error {
	if _, isRefused := errors.AsType[*runs.RefusedError](err); isRefused {
		return nil
	}
	return err
}

// follow shows a run until it holds or ends. One that another command has started may then still need this one's input.
func (t *turn) follow(ctx context.Context, r *runs.Run) error {
	t.hasFollowed = true
	status, err := r.Follow(ctx, func(status release.Status) bool {
		t.showRun(t.member, status)
		return true
	})
	if err != nil {
		return err
	}
	t.showRun(t.member, status)
	if status.Phase == release.Succeeded || t.hasGiven {
		return nil
	}
	return errOvertaken
}

// awaitRest waits for a run with another input, for as long as the lock timeout says, and for long enough to tell
// whether its process is gone. Such a run is then paused if a file has started it, so that it can take this input.
func (t *turn) awaitRest(ctx context.Context) error {
	var open release.Status
	patience := max(time.Duration(t.spec.LockTimeout), journal.Silence+2*poll)
	err := apiwait.PollUntilContextTimeout(ctx, poll, patience, true, func(context.Context) (bool, error) {
		found, err := t.keeper.Look(ctx)
		if err != nil || found.Journal == nil {
			return err == nil, nil //nolint:nilerr // an outage is borne until the timeout
		}
		t.found, open = found, t.runs.StatusOf(found.Journal)
		if found.Journal.PendingSuccessor() != nil {
			_, err := t.runs.Find(ctx, t.file.Namespace, t.file.Name) // which begins that rollback
			return true, err
		}
		t.showWaitingFor(t.member, open)
		return !open.Phase.Moving() || open.OwnerLost, nil
	})
	switch {
	case err != nil && !apiwait.Interrupted(err):
		return err
	case !open.Phase.Moving() && err == nil, open.OwnerLost && t.optionsFor(t.member).Supersede && t.found.Seen.File == "":
		return errOvertaken
	case !open.OwnerLost || t.found.Seen.File == "":
		return &runs.RefusedError{Message: (&runs.OpenRunError{Status: open}).Error()}
	}
	return again(t.asNewest(ctx, func() error {
		pause := run.Command{Action: release.ActionPause, Interrupted: true}
		pause.Reason = "its owner was lost, and a new input was waiting"
		r, err := t.runs.Decide(ctx, t.file.Namespace, t.file.Name, pause, nil)
		if err == nil {
			_, err = r.Follow(ctx, func(release.Status) bool { return true })
		}
		return ignoreRefusal(err)
	}))
}
