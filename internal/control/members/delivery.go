package members

import (
	"cmp"
	"context"
	"slices"

	"github.com/belay/belay/internal/control/runs"
	"github.com/belay/belay/internal/rules/fleet"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/internal/store/record"
	"github.com/belay/belay/release"
)

// delivery is what a member is given, as a new run or as a fix of its held one.
type delivery struct {
	input *bundle.Input
	// fixes are all that the member is to have, for its journal.
	fixes []run.FleetFix
	// answer has the options of the latest fix, or those that go with a new file.
	answer release.Answer
	// confirmed is set if an API server has confirmed the name in the answer.
	confirmed bool
}

// assemble gathers the file's input and the fixes, leaving out what the member has already.
func (s *syncing) assemble(ctx context.Context, action fleet.SyncAction) (d delivery, err error) {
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
	d.answer = release.Answer{By: s.request.By, Reason: "the fleet's file has changed", Hooks: release.RerunHooks}
	d.confirmed = !s.request.Unverified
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
			d.confirmed = fix.Confirmed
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

func (s *syncing) start(d delivery) runs.StartRequest {
	spec := s.request.Spec
	spec.ResetValues = true
	spec.HistoryMax = run.DefaultHistoryMax
	spec.ForceConflicts = d.answer.ForceConflicts
	spec.ReplaceObjects = d.answer.ReplaceObjects
	spec.TakeOwnership = d.answer.TakeOwnership
	spec.PruneFirst = d.answer.PruneFirst
	spec.NoPreflight = d.answer.NoPreflight
	spec.SkipCRDs = d.answer.SkipCRDs
	spec.Verification = run.VerificationAfter(spec.Verification, d.answer)
	return runs.StartRequest{
		Spec:        spec,
		Input:       d.input,
		Fleet:       &s.request.Membership,
		Fixes:       d.fixes,
		By:          s.request.By,
		Confirmed:   !s.request.Unverified,
		StillWanted: s.stillStands,
	}
}

func (s *syncing) fixHeldRun(ctx context.Context, d delivery, replacesInput bool) error {
	if err := journal.For(s.Runs.Cluster, s.journal.State.Ref()).KeepFixes(ctx, d.fixes); err != nil {
		return err
	}
	command := run.Command{
		Action:        release.ActionFix,
		Confirmed:     d.confirmed,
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
