package remind

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/belay/belay/internal/fleet"
	"github.com/belay/belay/internal/fleet/fleetjournal"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/step/notify"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/internal/util/parallel"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// heldFleet is one that is on hold, or whose process has died.
type heldFleet struct {
	state   *fleet.State
	status  release.FleetStatus
	webhook release.Webhook
}

func (r Reminder) waitingFleets(ctx context.Context, namespace string) ([]heldFleet, error) {
	places, err := fleetjournal.List(ctx, r.Cluster, namespace)
	if err != nil {
		return nil, fmt.Errorf("listing fleets: %w", err)
	}
	fleets := make([]heldFleet, len(places))
	err = parallel.Each(places, func(i int, at fleetjournal.Place) (err error) {
		fleets[i], err = r.readFleet(ctx, fleetjournal.For(r.Cluster, at.Namespace, at.Fleet))
		return err
	})
	return slices.DeleteFunc(fleets, func(f heldFleet) bool { return f.state == nil }), err
}

// readFleet gives the zero heldFleet for one that needs nobody.
func (r Reminder) readFleet(ctx context.Context, store *fleetjournal.Store) (heldFleet, error) {
	reply, err := store.Read(ctx, false)
	state := reply.Packed.State
	if err != nil || state == nil {
		return heldFleet{}, err
	}
	f := heldFleet{state: state, status: state.Status(r.Cluster.Now())}
	f.status.OwnerLost = f.status.Phase.Moving() && !reply.OwnerListens
	if !f.status.Phase.Held() && !f.status.OwnerLost {
		return heldFleet{}, nil
	}
	var isKnown bool
	if f.webhook, isKnown = r.fleetWebhooks.Get(state.Shared); isKnown || !state.Notifies {
		return f, nil
	}
	inputs, err := store.Inputs(ctx)
	if data := inputs[state.Shared]; data != nil {
		var shared *bundle.Input
		if shared, err = bundle.Unpack[bundle.Input](bundle.Packed{Digest: state.Shared, Data: data}); err == nil {
			f.webhook = shared.Notify
			r.fleetWebhooks.Add(state.Shared, f.webhook)
		}
	}
	return f, err
}

// fleetOf is nil unless the run is a member of one of the fleets.
func fleetOf(j *journal.Journal, fleets []heldFleet) *heldFleet {
	if of := j.State.Membership; of.IsOfFleet() {
		for i, f := range fleets {
			if f.state.Name == of.Name && slices.ContainsFunc(f.state.Members, func(m fleet.Member) bool {
				return m.Name == of.Member && m.Namespace == j.State.Namespace
			}) {
				return &fleets[i]
			}
		}
	}
	return nil
}

func (f heldFleet) wait() wait {
	status := f.status
	return wait{
		id:      fmt.Sprint(status.Rollout, " ", f.state.Changes, " ", status.Phase, " ", status.Wave),
		since:   f.state.UpdatedAt,
		isLost:  status.OwnerLost,
		about:   notify.SecretNamed(status.Home.Namespace, fleetjournal.Name(status.Name)),
		webhook: f.webhook,
		summary: fleet.Message{FleetStatus: status}.Lines()[0],
		link: func(policy run.Policy) string {
			return cmp.Or(policy.PageURL(run.FleetPages, run.PageNamespace(status.Home), status.Name),
				"belay fleet status "+text.ShellWord(status.Name)+" -n "+status.Home.Namespace)
		},
		startedBy: status.StartedBy,
		look:      func() (*news, error) { return &news{Fleet: &status}, nil },
	}
}
