package remind

import (
	"cmp"
	"context"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/set"
	"github.com/belay/belay/internal/step/notify"
	"github.com/belay/belay/internal/store/proposal"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

func (r Reminder) proposals(ctx context.Context, namespace string) ([]*proposal.Proposal, error) {
	return proposal.Store{Cluster: r.Cluster}.List(ctx, namespace, func(_, _ string) bool { return true })
}

// waitsOfPlans has one for each plan, however many releases that has.
func waitsOfPlans(proposals []*proposal.Proposal) (waits []wait) {
	at := map[string]int{}
	for _, p := range proposals {
		if !p.IsOpen() {
			continue
		}
		if i, isKnown := at[p.ID]; isKnown { // one that is kept outside its namespace has no webhook
			waits[i].webhook = cmp.Or(waits[i].webhook, p.Options.Notify)
			continue
		}
		at[p.ID] = len(waits)
		plan := &release.Proposal{ID: p.ID, By: p.Authors[0].Name, Since: p.Since}
		waits = append(waits, wait{
			id:        "plan " + p.ID,
			since:     p.Since,
			about:     notify.SecretNamed(p.Home, p.SecretName()),
			webhook:   p.Options.Notify,
			summary:   text.Line("The plan "+p.ID+" awaits approval, for "+text.List(p.With, 10), 1000),
			link:      func(run.Policy) string { return set.ApproveCommand(p.Paths, p.InNamespace) },
			startedBy: plan.By, description: p.Options.Description, job: p.Options.CIURL,
			look: func() (*news, error) { return &news{Plan: plan}, nil },
		})
	}
	return waits
}
