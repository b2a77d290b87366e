package remind

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/belay/belay/internal/plan/managed"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/words"
	"github.com/belay/belay/internal/step/notify"
	"github.com/belay/belay/internal/step/soak"
	"github.com/belay/belay/internal/store/freeze"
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

// frozenReleases has those that a person has frozen, as NAMESPACE/NAME.
func (r Reminder) frozenReleases(ctx context.Context, namespace string) (names []string, _ error) {
	freezes, err := r.Cluster.SecretMetadata(ctx, namespace, "owner="+freeze.Owner)
	for _, secret := range freezes {
		names = append(names, secret.Namespace+"/"+secret.Labels["name"])
	}
	return names, err
}

// waitOfRun sends no request. isFrozen is set if a freeze is in force for the run's release.
func (r Reminder) waitOfRun(ctx context.Context, j *journal.Journal, isFrozen bool) wait {
	state := j.State
	status := state.Status() // which has no logs and no diffs, as a run's own notifications have none
	status.OwnerLost = state.Hold == nil
	w := wait{
		id:         fmt.Sprint(state.ID, " lost ", state.Lease.Epoch),
		since:      j.Renewed,
		isLost:     status.OwnerLost,
		isSilenced: state.IsFrozen() && isFrozen,
		about:      notify.JournalOf(state.Ref()),
		webhook:    j.Notify,
		summary:    notify.Summary(status),
		link: func(policy run.Policy) string {
			return cmp.Or(policy.PageURL(run.ReleasePages, state.Namespace, state.Release),
				"belay status "+text.ShellWord(state.Release)+" -n "+state.Namespace)
		},
		startedBy: status.StartedBy, description: status.Description, job: status.CIURL,
		look: sync.OnceValues(func() (*news, error) {
			if needsPerson, err := r.needsPerson(ctx, j); !needsPerson {
				return nil, err
			}
			status.Now = soak.AwaitedNow(ctx, r.Cluster, j)
			return &news{Status: &status, Remark: remarkOn(status)}, nil
		}),
	}
	if state.Hold != nil {
		w.id, w.since = state.ID+" "+state.Hold.ID, state.Hold.Since
	}
	return w
}

// needsPerson is false if the release has moved on without the run, as by Helm, and if the controller is about to
// continue it after a freeze.
func (r Reminder) needsPerson(ctx context.Context, j *journal.Journal) (bool, error) {
	state := j.State
	index, err := journal.ListRevisions(ctx, r.Cluster, state.Namespace, state.Release)
	if newest, isCurrent := index.LastJournal(); !isCurrent || newest.Run != state.ID || !index.AgreesWith(j) {
		return false, err
	}
	if !state.IsFrozen() || state.Lease.Account == "" {
		return true, nil
	}
	standing, err := managed.Find(ctx, r.Cluster, state.Namespace, state.Release)
	return err == nil && standing != managed.Active, err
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
