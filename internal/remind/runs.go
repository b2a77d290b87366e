package remind

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/belay/belay/internal/rules/policy"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/words"
	"github.com/belay/belay/internal/step/notify"
	"github.com/belay/belay/internal/step/soak"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

func (r Reminder) waitingRuns(ctx context.Context, namespace string) (waiting []*journal.Journal, _ error) {
	secrets, err := r.Cluster.ListSecrets(ctx, namespace, journal.OpenSelector)
	if err != nil {
		return nil, fmt.Errorf("listing open runs: %w", err)
	}
	var errs []error
	for _, secret := range secrets {
		j, err := journal.Decode(&secret)
		if errs = append(errs, err); err == nil && (j.State.Hold != nil || j.OwnerLost(r.Cluster.Now())) {
			waiting = append(waiting, j)
		}
	}
	return waiting, errors.Join(errs...)
}

// waitOfRun is nil if the release has moved on without the run, as by Helm.
func (r Reminder) waitOfRun(ctx context.Context, j *journal.Journal, rules policy.Rules) (*wait, error) {
	state := j.State
	index, err := journal.ListRevisions(ctx, r.Cluster, state.Namespace, state.Release)
	if newest, isCurrent := index.LastJournal(); !isCurrent || newest.Run != state.ID || !index.AgreesWith(j) {
		return nil, err
	}
	status := j.Status(r.Cluster.Now())
	w := &wait{
		id:        fmt.Sprint(state.ID, " lost ", state.Lease.Epoch),
		since:     j.Renewed,
		isLost:    status.OwnerLost,
		about:     notify.JournalOf(state.Ref()),
		webhook:   j.Notify,
		summary:   notify.Summary(status),
		page:      run.ReleasePages,
		name:      state.Release,
		command:   "belay status " + text.ShellWord(state.Release) + " -n " + state.Namespace,
		startedBy: status.StartedBy, description: status.Description, job: status.CIURL,
	}
	if state.Hold != nil {
		w.id, w.since = state.ID+" "+state.Hold.ID, state.Hold.Since
	}
	if state.IsFrozen() { // the controller continues its own runs
		w.isSilenced = state.Lease.Account != "" || len(index.Freezes) > 0 ||
			len(rules.FreezesAt(state.Namespace, r.Cluster.Now())) > 0
	}
	w.look = sync.OnceValue(func() news {
		status := state.Status() // which has no logs and no diffs, as a run's own notifications have none
		status.OwnerLost, status.Now = w.isLost, soak.AwaitedNow(ctx, r.Cluster, j)
		return news{Status: &status, Remark: remarkOn(status)}
	})
	return w, nil
}

func remarkOn(status release.Status) string {
	switch {
	case words.IsFrozen(status):
		return "The freeze has ended, so a retry would continue the run."
	case words.HasHealed(status):
		return "Its objects have since become ready, so a retry would continue the run."
	case status.OwnerLost:
		return "A retry resumes the run."
	default:
		return ""
	}
}
