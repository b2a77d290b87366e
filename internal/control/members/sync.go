package members

import (
	"cmp"
	"context"
	"slices"

	"github.com/belay/belay/internal/control/runs"
	"github.com/belay/belay/internal/rules/fleet"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/internal/store/record"
	"github.com/belay/belay/release"
)

// syncing is one Sync in progress.
type syncing struct {
	Member
	request fleet.SyncRequest
	inputs  Inputs
	// journal is that of the member's newest run, or nil, and seen is its report.
	journal *journal.Journal
	seen    run.Report
}

// Sync brings one member what the request says, and does not wait for the run. It can be repeated.
func Sync(
	ctx context.Context, controller runs.Controller, request fleet.SyncRequest, inputs Inputs,
) fleet.MemberObservation {
	member := Member{
		Runs:      controller,
		Fleet:     request.Membership.Name,
		Namespace: request.Spec.Namespace,
		Release:   request.Spec.Release,
	}
	j, index, err := member.findLiveJournal(ctx)
	if err != nil {
		return Failure(err)
	}
	s := syncing{Member: member, request: request, inputs: inputs, journal: j, seen: member.reportOf(j)}
	s.request.Membership.Before = s.revisionBeforeFile(index)
	action := request.ActionFor(s.seen)
	if request.Decision == nil && (action == fleet.Leave || action == fleet.NothingToUndo) {
		return fleet.MemberObservation{Action: action, Report: s.seen}
	}
	started, err := s.act(ctx, action)
	if started != nil {
		return fleet.MemberObservation{Action: action, Report: started.State().Report()}
	}
	found, _ := member.observe(ctx)
	found.Action = action
	found.Fixes = nil
	if err != nil {
		failure := Failure(err)
		found.Trouble = failure.Trouble
		found.Offline = failure.Offline
	}
	return found
}

// findLiveJournal first clears a run of the fleet's that changed nothing and never will: one that was refused, or whose
// start was cut short.
func (m Member) findLiveJournal(ctx context.Context) (*journal.Journal, journal.RevisionIndex, error) {
	j, index, err := m.findJournal(ctx)
	if err != nil || m.reportOf(j).File == "" {
		return j, index, err
	}
	if j.State.Phase != release.Refused && !m.Runs.NeverStarted(ctx, j) {
		return j, index, nil
	}
	if err := journal.For(m.Runs.Cluster, j.State.Ref()).Delete(ctx); err != nil {
		return nil, index, err
	}
	return m.findJournal(ctx)
}

// revisionBeforeFile is the revision to which a rollback of the fleet would return the member.
func (s syncing) revisionBeforeFile(index journal.RevisionIndex) int {
	succeededWithEarlierFile := s.seen.Phase == release.Succeeded && s.seen.File != s.request.Membership.File
	if s.seen.File == "" || succeededWithEarlierFile {
		return index.Deployed()
	}
	return s.seen.Before
}

// act returns the run that it has started, or nil if it has only answered one.
func (s syncing) act(ctx context.Context, action fleet.SyncAction) (*runs.Run, error) {
	if decision := s.request.Decision; decision != nil {
		_, err := s.Runs.Decide(ctx, s.Namespace, s.Release, s.withVerification(*decision), nil)
		return nil, err
	}
	if action == fleet.RollBack {
		return s.rollBack(ctx)
	}
	delivery, err := s.assemble(ctx, action)
	if err != nil {
		return nil, err
	}
	if action == fleet.Start || action == fleet.Amend {
		return s.start(ctx, delivery)
	}
	return nil, s.fixHeldRun(ctx, delivery, action == fleet.ReplaceInPlace)
}

// withVerification makes a fix of a retry, if the member is held by checks or rules that the file has changed since.
func (s syncing) withVerification(decision run.Command) run.Command {
	if decision.Action != release.ActionRetry || s.journal == nil || s.journal.State.Hold == nil || s.seen.Amended {
		return decision
	}
	state := s.journal.State
	held := state.Step(state.Hold.Step)
	isJudging := held.Kind == run.KindWait || held.Kind == run.KindSoak
	takesFix := slices.Contains(state.Hold.Choices, release.ActionFix)
	wanted := s.request.Spec.Verification
	for _, fix := range s.journal.Fixes {
		wanted = run.VerificationAfter(wanted, fix.Answer)
	}
	if !isJudging || !takesFix || manifest.Digest(state.Options.Verification) == manifest.Digest(wanted) {
		return decision
	}
	decision.Action = release.ActionFix
	decision.Answer = run.ReplacingVerification(decision.Answer, wanted)
	decision.Fleet = state.Fleet
	return decision
}

func (s syncing) rollBack(ctx context.Context) (*runs.Run, error) {
	membership := s.request.Membership
	membership.File = fleet.RollbackFile
	membership.Before = s.seen.Before
	spec := release.Spec{
		Operation: release.Rollback,
		Release:   s.Release,
		Namespace: s.Namespace,
		Revision:  s.seen.Before,
		Options:   release.Options{HistoryMax: run.DefaultHistoryMax},
		Limits:    s.request.Spec.Limits,
	}
	spec.Readiness = s.request.Spec.Readiness
	return s.Runs.Start(ctx, runs.StartRequest{Spec: spec, Fleet: &membership, By: s.request.By})
}

// delivery is what a member is given, as a new run or as a fix of its held one.
type delivery struct {
	input  *bundle.Input
	notify release.Webhook
	// fixes are all that the member is to have, for its journal.
	fixes []run.FleetFix
	// answer has the options of the latest fix, or those that go with a new file.
	answer release.Answer
}

// assemble gathers the file's input and the fixes, leaving out what the member has already.
func (s syncing) assemble(ctx context.Context, action fleet.SyncAction) (d delivery, err error) {
	d.fixes, err = s.inputs.fixes(s.request)
	if err != nil {
		return d, err
	}
	d.input = &bundle.Input{}
	if action != fleet.FixInPlace {
		d.input, err = s.inputs.file(ctx, s.Runs.Cluster, s.request)
		if err != nil {
			return d, err
		}
	}
	d.notify = d.input.Notify
	d.input.Notify = release.Webhook{}
	d.answer = release.Answer{By: s.request.By, Reason: "the fleet's file has changed", Hooks: release.RerunHooks}
	buildsOnItsRun := action == fleet.FixInPlace || action == fleet.Amend
	for _, fix := range d.fixes {
		if buildsOnItsRun && slices.Contains(s.seen.Fixes, fix.ID) {
			continue
		}
		layer, err := bundle.Unpack[bundle.Input](bundle.Packed{Digest: fix.Digest, Data: fix.Data})
		if err != nil {
			return d, err
		}
		d.input.Fixes = append(d.input.Fixes, layer.Values)
		d.input.Sensitive = append(d.input.Sensitive, layer.Sensitive...)
		if action != fleet.ReplaceInPlace {
			d.answer = fix.Answer
		}
	}
	if action == fleet.Amend { // the record has the fixes that people made to this member alone, too
		current, err := record.For(s.Runs.Cluster, s.journal.State.Ref()).Get(ctx, s.seen.Revision)
		if err != nil {
			return d, err
		}
		d.input.Values = current.Config
	}
	return d, nil
}

func (s syncing) start(ctx context.Context, d delivery) (*runs.Run, error) {
	spec := s.request.Spec
	spec.Notify = d.notify
	spec.ResetValues = true
	spec.HistoryMax = run.DefaultHistoryMax
	spec.ForceConflicts = d.answer.ForceConflicts
	spec.ReplaceObjects = d.answer.ReplaceObjects
	spec.TakeOwnership = d.answer.TakeOwnership
	spec.PruneFirst = d.answer.PruneFirst
	spec.NoPreflight = d.answer.NoPreflight
	spec.SkipCRDs = d.answer.SkipCRDs
	spec.Verification = run.VerificationAfter(spec.Verification, d.answer)
	return s.Runs.Start(ctx, runs.StartRequest{
		Spec:  spec,
		Input: d.input,
		Fleet: &s.request.Membership,
		Fixes: d.fixes,
		By:    s.request.By,
	})
}

func (s syncing) fixHeldRun(ctx context.Context, d delivery, replacesInput bool) error {
	if err := journal.For(s.Runs.Cluster, s.journal.State.Ref()).KeepFixes(ctx, d.fixes); err != nil {
		return err
	}
	command := run.Command{
		Action:        release.ActionFix,
		ReplacesInput: replacesInput,
		Fleet:         &s.request.Membership,
	}
	command.Answer = run.ReplacingVerification(d.answer, run.VerificationAfter(s.request.Spec.Verification, d.answer))
	command.Hold = s.seen.Hold
	command.By = cmp.Or(command.By, s.request.By)
	command.Limits = s.request.Spec.Limits
	_, err := s.Runs.Decide(ctx, s.Namespace, s.Release, command, d.input)
	return err
}
