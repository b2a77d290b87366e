package members

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/belay/belay/internal/control/runs"
	"github.com/belay/belay/internal/rules/fleet"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/internal/util/parallel"
	"github.com/belay/belay/release"
)

// ErrNotNow means that an order cannot be carried out just now, though nothing is wrong with it or with its member.
var ErrNotNow = errors.New("the order is deferred")

// Order is a request, with what it takes to carry it out.
type Order struct {
	Request fleet.SyncRequest
	Inputs  Inputs
	// StillStands fails with ErrNotNow unless the request is still the fleet's latest word.
	StillStands func(context.Context) error
}

// syncing is one Sync in progress.
type syncing struct {
	Member
	request     fleet.SyncRequest
	inputs      Inputs
	stillStands func(context.Context) error
	// journal is that of the member's newest run, or nil, and seen is its report.
	journal *journal.Journal
	index   journal.RevisionIndex
	seen    run.Report
}

func newSyncing(controller runs.Controller, order Order) *syncing {
	request := order.Request
	member := Member{
		Runs:      controller,
		Fleet:     request.Membership.Name,
		Namespace: request.Spec.Namespace,
		Release:   request.Spec.Release,
	}
	return &syncing{Member: member, request: request, inputs: order.Inputs, stillStands: order.StillStands}
}

// Sync brings one member what the order says, and does not wait for the run. It can be repeated.
func Sync(ctx context.Context, controller runs.Controller, order Order) fleet.MemberObservation {
	s := newSyncing(controller, order)
	switch err := s.checkAndLook(ctx); {
	case isDeferral(err):
		return s.deferred()
	case err != nil:
		return Failure(err)
	}
	action := s.request.ActionFor(s.seen)
	if s.request.Decision == nil && (action == fleet.Leave || action == fleet.NothingToUndo) {
		return fleet.MemberObservation{Action: action, Report: s.fullReport(ctx, s.journal, s.index)}
	}
	started, err := s.act(ctx, action)
	switch {
	case started != nil:
		return fleet.MemberObservation{Action: action, Report: started.State().Report()}
	case isDeferral(err):
		return s.deferred()
	}
	found, _ := s.observe(ctx)
	found.Action = action
	found.Fixes = nil
	if err != nil {
		failure := Failure(err)
		found.Trouble = failure.Trouble
		found.Offline = failure.Offline
	}
	return found
}

func isDeferral(err error) bool {
	return errors.Is(err, ErrNotNow) || errors.Is(err, journal.ErrOlderGeneration)
}

func (s *syncing) deferred() fleet.MemberObservation {
	return fleet.MemberObservation{Action: fleet.Defer, Report: run.Report{Generation: s.index.Generation(s.Fleet)}}
}

// checkAndLook reads the member, and makes sure that the order stands. It then clears a run of the fleet's that changed
// nothing and never will: one that was refused, or whose start was cut short.
func (s *syncing) checkAndLook(ctx context.Context) error {
	err := parallel.Do(func() error { return s.stillStands(ctx) }, func() error { return s.look(ctx) })
	if err := cmp.Or(err, s.index.CheckGeneration(&s.request.Membership)); err != nil {
		return err
	}
	if s.seen.File == "" || s.seen.Phase != release.Refused && !s.Runs.NeverStarted(ctx, s.journal) {
		return nil
	}
	if err := journal.For(s.Runs.Cluster, s.journal.State.Ref()).Delete(ctx); err != nil {
		return err
	}
	return s.look(ctx)
}

func (s *syncing) look(ctx context.Context) (err error) {
	s.journal, s.index, err = s.findJournal(ctx)
	s.seen = s.reportOf(s.journal)
	s.request.Membership.Before = s.revisionBeforeFile()
	return err
}

// revisionBeforeFile is the revision to which a rollback of the fleet would return the member.
func (s *syncing) revisionBeforeFile() int {
	succeededWithEarlierFile := s.seen.Phase == release.Succeeded && s.seen.File != s.request.Membership.File
	if s.seen.File == "" || succeededWithEarlierFile {
		return s.index.Deployed()
	}
	return s.seen.Before
}

// act returns the run that it has started, or nil if it has only answered one.
func (s *syncing) act(ctx context.Context, action fleet.SyncAction) (*runs.Run, error) {
	if decision := s.request.Decision; decision != nil {
		_, err := s.Runs.Decide(ctx, s.Namespace, s.Release, s.withVerification(*decision), nil)
		return nil, err
	}
	if action == fleet.RollBack {
		return s.Runs.Start(ctx, s.rollback())
	}
	delivery, err := s.assemble(ctx, action)
	if err != nil {
		return nil, err
	}
	if action == fleet.Start || action == fleet.Amend {
		return s.Runs.Start(ctx, s.start(delivery))
	}
	if err := s.stillStands(ctx); err != nil { // fetching the source can take long
		return nil, err
	}
	return nil, s.fixHeldRun(ctx, delivery, action == fleet.ReplaceInPlace)
}

// withVerification makes a fix of a retry, if the member is held by checks or rules that the file has changed since.
func (s *syncing) withVerification(decision run.Command) run.Command {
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

func (s *syncing) rollback() runs.StartRequest {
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
	return runs.StartRequest{
		Spec: spec, Fleet: &membership, By: s.request.By, Confirmed: !s.request.Unverified, StillWanted: s.stillStands,
	}
}
