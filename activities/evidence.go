package activities

import (
	"context"
	"errors"
	"slices"

	"github.com/belay/belay/internal/plan/diff"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/internal/util/logs"
	"github.com/belay/belay/release"
)

// deliver sends the parts of a result that do not travel with the outcome: logs to the journal, and a timeout as a
// signal.
func (at *attempt) deliver(ctx context.Context, r result) (run.Outcome, error) {
	changed := at.changedFields(r.Evidence.Causes)
	for _, field := range changed { // history has no values
		r.Evidence.Changed = append(r.Evidence.Changed, release.Difference{Object: field.Object, Field: field.Field})
	}
	err := at.keepEvidence(ctx, r, changed)
	if errors.Is(err, journal.ErrLost) {
		return r.Outcome, err
	}
	logs.Dropped(ctx, "journaling logs", err) // the hold is worth more than they are
	if r.Result != run.TimedOut {
		return r.Outcome, nil
	}
	return r.Outcome, at.reporter.signal(ctx, run.SignalTimeout, run.Timeout{
		Step:    at.step.ID,
		Attempt: at.step.Attempts,
		Objects: object.Labels(r.Late, at.State.Namespace),
		Events:  r.Evidence.Events,
	})
}

// keepEvidence makes the journal's logs and changed fields those of the run's leading cause, if the result is that.
func (at *attempt) keepEvidence(ctx context.Context, r result, changed []release.Difference) error {
	failed := r.Result != run.Done && !r.Result.GaveWay()
	leads := failed && at.task.Command == nil && len(at.State.Objects.Late()) == 0
	known := at.journaled
	if !leads || known == nil {
		return nil
	}
	// A hook's failure that was read back from the journal has its logs there already.
	hookHasFailed := known.Hooks[at.step.HookKey()].Result == run.HookFailed
	if len(r.logs) == 0 && hookHasFailed {
		return nil
	}
	if len(r.logs)+len(changed)+len(known.Logs)+len(known.Changed) == 0 {
		return nil
	}
	_, err := at.Journal.Update(ctx, func(j *journal.Journal) {
		j.Logs = r.logs
		j.Changed = changed
	})
	return err
}

// changedFields lists the first fields that the revision changes on the objects and hooks that the causes are about.
func (at *attempt) changedFields(causes []release.Cause) (changed []release.Difference) {
	const most = 5
	rendered := at.secretsOf.Load()
	if rendered == nil || len(causes) == 0 {
		return nil
	}
	compare := func(former, now manifest.Object) {
		label := manifest.RefOf(now).Label(at.State.Namespace)
		if former == nil ||
			!slices.ContainsFunc(causes, func(cause release.Cause) bool { return cause.Object == label }) {
			return
		}
		for _, difference := range diff.Fields(former, now, rendered.Mask()) {
			difference.Object = label
			changed = append(changed, difference)
		}
	}
	for _, entry := range rendered.Entries {
		if len(entry.Former) > 0 {
			compare(entry.Former[0], entry.Object)
		}
	}
	for _, hook := range rendered.Hooks {
		if hook.Step == at.step.ID {
			compare(hook.Former, hook.Object)
		}
	}
	return changed[:min(len(changed), most)]
}
