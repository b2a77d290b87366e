package remind

import (
	"context"
	"errors"

	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay/belay/internal/rules/policy"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/internal/store/proposal"
	"github.com/belay/belay/internal/util/parallel"
)

// find lists what is waiting in the scope. Beside an error, it returns what it could read.
func (r Reminder) find(ctx context.Context, rules policy.Rules) ([]wait, error) {
	scope := r.Namespaces
	if len(scope) == 0 {
		scope = []string{meta.NamespaceAll}
	}
	var journals []*journal.Journal
	var fleets []heldFleet
	var plans []*proposal.Proposal
	var errs []error
	for _, namespace := range scope {
		runsHere, runsErr := r.waitingRuns(ctx, namespace)
		fleetsHere, fleetsErr := r.waitingFleets(ctx, namespace)
		plansHere, plansErr := r.proposals(ctx, namespace)
		journals = append(journals, runsHere...)
		fleets = append(fleets, fleetsHere...)
		plans = append(plans, plansHere...)
		errs = append(errs, runsErr, fleetsErr, plansErr)
	}

	// A fleet and its members have one cause between them. The fleet speaks for a gate, and a member for all else.
	ofRuns := make([]*wait, len(journals))
	errs = append(errs, parallel.Each(journals, func(i int, j *journal.Journal) (err error) {
		own := fleetOf(j, fleets)
		if own != nil && own.status.Gate != nil && j.State.Evidence.ErrorCode == run.CodeApprovalRequired {
			return nil
		}
		if ofRuns[i], err = r.waitOfRun(ctx, j, rules); ofRuns[i] != nil && own != nil {
			ofRuns[i].webhook = own.webhook
		}
		return err
	}))
	waits := waitsOfPlans(plans)
	spokenFor := map[*heldFleet]bool{}
	for i, w := range ofRuns {
		if w != nil {
			waits = append(waits, *w)
			spokenFor[fleetOf(journals[i], fleets)] = true
		}
	}
	for i, f := range fleets {
		if !spokenFor[&fleets[i]] || f.status.Gate != nil {
			waits = append(waits, f.wait())
		}
	}
	return waits, errors.Join(errs...)
}
