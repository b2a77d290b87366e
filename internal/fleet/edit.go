package fleet

import (
	"errors"
	"time"

	"github.com/belay/belay/internal/rules/run"
)

// Edit is a person's change, which is made in the journal itself, whoever moves the fleet.
type Edit struct {
	// Earlier stands in for a journal that the home does not have yet: it comes from another home, or from an earlier
	// release's workflow.
	Earlier Packed `json:"earlier,omitzero"`
	// These three bring the state up to date first.
	IsAbandoned bool       `json:"isAbandoned,omitempty"`
	Looks       []Done     `json:"looks,omitempty"`
	Clusters    Identified `json:"clusters,omitempty"`

	Applied *Applied `json:"applied,omitempty"`
	Command *Command `json:"command,omitempty"`
}

// These say why an edit was not made.
var (
	ErrOutdated  = errors.New("a later command has applied another file")
	ErrNoJournal = errors.New("the fleet's stored state is gone; belay fleet apply FILE starts it again")
)

// NeedsPolicy reports whether Next must be given the home's present policy.
func (e Edit) NeedsPolicy() bool {
	return e.Applied != nil || e.Command != nil && e.Command.isForGate()
}

// Next says what the edit makes of the stored state, which is nil if there is no journal. A decision that is refused
// changes nothing but the record of decisions.
func (e Edit) Next(stored *State, policy run.Policy, now time.Time) (*State, error) {
	state := e.startingPoint(stored)
	var events []Event
	if e.IsAbandoned {
		events = append(events, Abandoned{})
	}
	for _, look := range e.Looks {
		events = append(events, look)
	}
	events = append(events, e.Clusters)
	switch {
	case e.Applied != nil && e.Applied.isOutdatedBy(state):
		return state, ErrOutdated
	case e.Applied != nil:
		applied := *e.Applied
		applied.File.Policy = policy
		events = append(events, applied)
	case !state.Exists():
		return nil, ErrNoJournal
	case e.Command != nil:
		state.Policy.NotBySelf = state.Policy.NotBySelf || policy.NotBySelf
		events = append(events, *e.Command)
	}
	next, _ := Next(state, now, events...)
	if e.Command != nil {
		if decision := next.DecisionOn(e.Command.ID); decision.Refused != "" {
			next, _ = Next(state, now, Recorded(*decision))
		}
	}
	return next, nil
}

func (e Edit) startingPoint(stored *State) *State {
	switch earlier := e.Earlier.State; {
	case earlier != nil && (stored == nil || earlier.Generation.After(stored.Generation)):
		adopted := earlier.clone()
		adopted.Owner = Owner{}
		return adopted
	case stored != nil:
		return stored.clone()
	default:
		return &State{}
	}
}

// SharesAMemberWith reports whether a file is for the fleet that has this state, and not for another of the same name.
func (e Applied) SharesAMemberWith(other *State) bool {
	return len(e.asState().Dropped(other)) < len(other.Members)
}
