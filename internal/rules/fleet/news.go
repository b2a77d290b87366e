package fleet

import (
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/release"
)

// A fleet tells people once of each gate, of each new cause however many members have it, and of its ending.

// Occasion is what a notification is for.
type Occasion string

// The occasions.
const (
	AtAGate  Occasion = "gate"
	NewCause Occasion = "cause"
	Ending   Occasion = "ending"
)

// mostCausesAnnounced leaves the rarer ones to the status.
const mostCausesAnnounced = 20

// News is one notification.
type News struct {
	Occasion Occasion `json:"event"`
	// Cause is the new one.
	Cause *release.FleetCause `json:"cause,omitempty"`
}

// outagePrefix marks a cause that is told once in a rollout, since a cluster may come and go.
const outagePrefix = "outage "

// TakeNews lists what people are still to be told, and notes that they have been.
// A cause that has gone, as after a retry, is news again if it comes back.
func (s *State) TakeNews(now time.Time) (news []News) {
	if s.Knowledge != Observed || s.OnlyToDecide || s.Claim.Lost {
		return nil
	}
	told := s.Announced
	s.Announced = slices.DeleteFunc(slices.Clone(told), func(key string) bool {
		return !strings.HasPrefix(key, outagePrefix) && !strings.HasPrefix(key, string(AtAGate))
	})
	tell := func(key string, one News) {
		if !slices.Contains(s.Announced, key) {
			s.Announced = append(s.Announced, key)
		}
		if !slices.Contains(told, key) {
			news = append(news, one)
		}
	}
	status := s.Status(now)
	for _, cause := range status.Causes[:min(len(status.Causes), mostCausesAnnounced)] {
		key := cause.ID
		if cause.Reason == run.ReasonUnreachable {
			key = outagePrefix + key
		}
		if !status.Phase.Ended() {
			tell(key, News{Occasion: NewCause, Cause: &cause})
		}
	}
	if status.Gate != nil {
		tell(string(AtAGate)+" "+s.waveKey(), News{Occasion: AtAGate})
	}
	if status.Phase.Ended() {
		tell(string(Ending), News{Occasion: Ending})
	}
	return news
}
