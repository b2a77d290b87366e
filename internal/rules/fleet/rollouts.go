package fleet

import (
	"slices"
	"time"

	"github.com/belay/belay/release"
)

// These keep the history small.
const (
	mostEarlier          = 10
	mostEarlierDecisions = 20
)

// Rollout is one file's way through the fleet, with its fixes.
type Rollout struct {
	// ID is empty if the state was rebuilt from the members, or migrated.
	ID string `json:"id,omitempty"`
	By string `json:"by,omitempty"`
	// Unverified is set if no cluster has confirmed the name in By.
	Unverified bool      `json:"unverified,omitempty"`
	At         time.Time `json:"at,omitzero"`
}

// Summary is the present rollout as a row.
func (s *State) Summary(now time.Time) release.FleetRollout {
	row := release.FleetRollout{
		Name:      s.Name,
		Release:   s.Release,
		Home:      s.Home.FleetHome,
		Number:    1,
		Source:    s.Pin,
		Input:     s.Digest,
		Chart:     s.Chart,
		Wave:      s.pass().Wave + 1,
		Waves:     len(s.pass().Ends),
		Members:   len(s.Members),
		Done:      len(s.where(func(m *Member) bool { return m.Goal == GoalInput && m.State() == Done })),
		StartedBy: s.Rollout.By,
		StartedAt: s.Rollout.At,
		UpdatedAt: s.UpdatedAt,
		Decisions: append([]release.Decision{}, s.Decisions...),
	}
	row.Phase, row.Why = s.Phase(now)
	if n := len(s.Earlier); n > 0 {
		row.Number = s.Earlier[n-1].Number + 1
	}
	return row
}

// inheritHistory makes an earlier state's rollout the last one before this.
func (s *State) inheritHistory(earlier *State) {
	last := earlier.Summary(s.Rollout.At)
	if !last.Phase.Ended() {
		last.Phase = release.Superseded
		last.Why = "a later apply replaced it"
	}
	last.Decisions = last.Decisions[max(0, len(last.Decisions)-mostEarlierDecisions):]
	kept := earlier.Earlier[max(0, len(earlier.Earlier)+1-mostEarlier):]
	s.Earlier = append(slices.Clone(kept), last)
}

// continueRollout is for the same file again.
func (s *State) continueRollout(earlier *State) {
	s.Rollout = earlier.Rollout
	s.Earlier = earlier.Earlier
	s.Decisions = earlier.Decisions
	s.Announced = earlier.Announced
}
