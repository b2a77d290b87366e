package runs

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/belay/belay/internal/rules/fleet"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/internal/store/record"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// Sight looks at one member of a fleet. If resume is set, it also takes up a run of the fleet's whose owner has gone quiet.
func (d Controller) Sight(ctx context.Context, fleetName, namespace, name string, resume bool) fleet.MemberObservation {
	j, _, err := d.Journal(ctx, namespace, name)
	if err != nil {
		return Unseen(err)
	} else if j == nil {
		return fleet.MemberObservation{}
	}
	found := fleet.MemberObservation{Report: reportOf(j, fleetName), Fixes: j.Fixes}
	if phase := j.State.Phase; resume && found.Report.File != "" && phase.Moving() && d.Cluster.Now().Sub(j.Renewed) > suspicion {
		_ = d.runOf(j).takeUp(ctx) // the next survey tries again
	}
	return found
}

// reportOf leaves out the membership of any other fleet.
func reportOf(j *journal.Journal, fleetName string) run.Report {
	if j == nil {
		return run.Report{}
	}
	state := j.State
	if state.Fleet != nil && state.Fleet.Name != fleetName {
		state.Fleet = nil
	}
	return state.Report()
}

// Unseen is the sighting of a member that could not be looked at, or not be given its order.
func Unseen(err error) fleet.MemberObservation {
	t := trouble.Classify(err)
	if _, open := errors.AsType[*OpenRunError](err); open {
		t.Reason, t.Message, t.Hint = "OpenRun", "it has an open run that is not the fleet's to change", "decide on that run, then: fleet retry"
	} else if _, refused := errors.AsType[*RefusedError](err); refused {
		t.Reason = run.ReasonBadInput
	}
	return fleet.MemberObservation{Trouble: &trouble.Causes([]trouble.Trouble{t}, text.Mask{}, 1)[0], Offline: t.Fault == run.FaultOutage}
}

// Supply is what a visit can give to a member.
type Supply interface {
	// File is the source, and the file's values for this member.
	File(context.Context) (*bundle.Input, error)
	// Fixes are the order's, each with its data.
	Fixes() ([]fleet.Fix, error)
}

// Visit brings one member of a fleet what its order says, and does not wait for the run. It can be repeated.
func (d Controller) Visit(ctx context.Context, order fleet.SyncRequest, supply Supply) fleet.MemberObservation {
	spec := order.Spec
	j, shelf, err := d.settledJournal(ctx, order)
	if err != nil {
		return Unseen(err)
	}
	v := visit{Controller: d, SyncRequest: order, supply: supply, journal: j, seen: reportOf(j, order.Membership.Name)}
	if v.Membership.Before = v.seen.Before; v.seen.File == "" || v.seen.Phase == release.Succeeded && v.seen.File != order.Membership.File {
		v.Membership.Before = shelf.Deployed()
	}
	move := order.Move(v.seen)
	var started *Run
	switch {
	case order.Ask != nil:
		_, err = d.Decide(ctx, spec.Namespace, spec.Release, *order.Ask, nil)
	case move == fleet.Leave, move == fleet.NothingToUndo:
		return fleet.MemberObservation{Move: move, Report: v.seen}
	case move == fleet.RollBack:
		started, err = v.rollBack(ctx)
	default:
		started, err = v.give(ctx, move)
	}
	if started != nil {
		return fleet.MemberObservation{Move: move, Report: started.state.Report()}
	}
	found := d.Sight(ctx, order.Membership.Name, spec.Namespace, spec.Release, false)
	if found.Move, found.Fixes = move, nil; err != nil {
		failed := Unseen(err)
		found.Trouble, found.Offline = failed.Trouble, failed.Offline
	}
	return found
}

// settledJournal clears a run of the fleet's that changed nothing and never will: one that was refused, or whose start was cut short.
func (d Controller) settledJournal(ctx context.Context, order fleet.SyncRequest) (*journal.Journal, journal.RevisionIndex, error) {
	spec := order.Spec
	j, shelf, err := d.Journal(ctx, spec.Namespace, spec.Release)
	if err != nil || reportOf(j, order.Membership.Name).File == "" {
		return j, shelf, err
	}
	void := j.State.Phase == release.Refused
	if conn, connected := d.Temporal.Existing(ctx); connected && j.State.Claim.Epoch == 0 {
		own := &execution{conn: conn, workflowID: run.WorkflowID(d.ClusterName(conn), spec.Namespace, spec.Release)}
		running, err := own.running(ctx)
		void = err == nil && !running
	}
	if !void {
		return j, shelf, nil
	}
	if err := journal.For(d.Cluster, j.State).Delete(ctx); err != nil {
		return nil, shelf, err
	}
	return d.Journal(ctx, spec.Namespace, spec.Release)
}

type visit struct {
	Controller
	fleet.SyncRequest
	supply  Supply
	journal *journal.Journal
	seen    run.Report
}

func (v visit) rollBack(ctx context.Context) (*Run, error) {
	v.Membership.File, v.Membership.Before = fleet.Undoing, v.seen.Before
	spec := release.Spec{Operation: release.Rollback, Release: v.Spec.Release, Namespace: v.Spec.Namespace, Revision: v.seen.Before, Limits: v.Spec.Limits}
	spec.HistoryMax = run.DefaultHistoryMax
	return v.Start(ctx, StartRequest{Spec: spec, Fleet: &v.Membership, By: v.By})
}

// give brings the file's input and the fixes, as a new run or as a fix of the held one.
func (v visit) give(ctx context.Context, move fleet.Move) (*Run, error) {
	fixes, err := v.supply.Fixes()
	if err != nil {
		return nil, err
	}
	input := &bundle.Input{}
	if move != fleet.FixInPlace {
		if input, err = v.supply.File(ctx); err != nil {
			return nil, err
		}
	}
	notify := input.Notify
	input.Notify = release.Webhook{}
	onTop := move == fleet.FixInPlace || move == fleet.Amend
	answer := release.Answer{By: v.By, Reason: "the fleet's file has changed", Hooks: release.RerunHooks}
	for _, fix := range fixes {
		if onTop && slices.Contains(v.seen.Fixes, fix.ID) {
			continue
		}
		layer, err := bundle.Unpack[bundle.Input](bundle.Packed{Digest: fix.Digest, Data: fix.Data})
		if err != nil {
			return nil, err
		}
		if input.Fixes = append(input.Fixes, layer.Values); move != fleet.ReplaceInPlace {
			answer = fix.Answer
		}
	}
	if move == fleet.Amend { // the record has the fixes that people made to this member alone, too
		current, err := record.Store{Cluster: v.Cluster, Namespace: v.Spec.Namespace, Release: v.Spec.Release}.Get(ctx, v.seen.Revision)
		if err != nil {
			return nil, err
		}
		input.Values = current.Config
	}
	if move == fleet.Start || move == fleet.Amend {
		spec := v.Spec
		spec.Notify = notify
		spec.ResetValues, spec.HistoryMax, spec.ForceConflicts, spec.ReplaceObjects = true, run.DefaultHistoryMax, answer.ForceConflicts, answer.ReplaceObjects
		return v.Start(ctx, StartRequest{Spec: spec, Input: input, Fleet: &v.Membership, Fixes: fixes, By: v.By})
	}
	if err := journal.For(v.Cluster, v.journal.State).KeepFixes(ctx, fixes); err != nil {
		return nil, err
	}
	answer.Hold, answer.By, answer.Limits = v.seen.Hold, cmp.Or(answer.By, v.By), v.Spec.Limits
	command := run.Command{Action: release.ActionFix, Answer: answer, Whole: move == fleet.ReplaceInPlace, Fleet: &v.Membership}
	_, err = v.Decide(ctx, v.Spec.Namespace, v.Spec.Release, command, input)
	return nil, err
}
