package remind

import (
	"context"
	"errors"
	"slices"

	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay/belay/internal/rules/policy"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/internal/store/proposal"
)

// left is what runs, fleets and sets have left in the cluster.
type left struct {
	runs   []*journal.Journal
	frozen []string
	fleets []heldFleet
	plans  []*proposal.Proposal
}

// read returns what it could, beside an error.
func (r Reminder) read(ctx context.Context) (all left, _ error) {
	scope := r.Namespaces
	if len(scope) == 0 {
		scope = []string{meta.NamespaceAll}
	}
	var errs []error
	for _, namespace := range scope {
		runs, runsErr := r.waitingRuns(ctx, namespace)
		frozen, frozenErr := r.frozenReleases(ctx, namespace)
		fleets, fleetsErr := r.waitingFleets(ctx, namespace)
		plans, plansErr := r.proposals(ctx, namespace)
		all.runs, all.frozen = append(all.runs, runs...), append(all.frozen, frozen...)
		all.fleets, all.plans = append(all.fleets, fleets...), append(all.plans, plans...)
		errs = append(errs, runsErr, frozenErr, fleetsErr, plansErr)
	}
	return all, errors.Join(errs...)
}

// find lists what is waiting in the scope. A fleet and its members have one cause between them, so the fleet speaks
// for a gate, and a member for all else.
func (r Reminder) find(ctx context.Context, rules policy.Rules) ([]wait, error) {
	all, err := r.read(ctx)
	waits := waitsOfPlans(all.plans)
	spokenFor := map[*heldFleet]bool{}
	for _, j := range all.runs {
		state, own := j.State, fleetOf(j, all.fleets)
		if own != nil && own.status.Gate != nil && state.Evidence.ErrorCode == run.CodeApprovalRequired {
			continue
		}
		isFrozen := state.IsFrozen() && (slices.Contains(all.frozen, state.Namespace+"/"+state.Release) ||
			len(rules.FreezesAt(state.Namespace, r.Cluster.Now())) > 0)
		w := r.waitOfRun(ctx, j, isFrozen)
		if own != nil {
			w.webhook, spokenFor[own] = own.webhook, true
		}
		waits = append(waits, w)
	}
	for i, f := range all.fleets {
		if !spokenFor[&all.fleets[i]] || f.status.Gate != nil {
			waits = append(waits, f.wait())
		}
	}
	return waits, err
}
