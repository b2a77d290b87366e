package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/util/text"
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
	Key      string   `json:"key"`
	Occasion Occasion `json:"event"`
	// Cause is the ID of the new one.
	Cause string `json:"cause,omitempty"`
	// Failure is set once the webhook has been given up on.
	Failure string `json:"failure,omitempty"`
}

func (n News) undelivered() string {
	return fmt.Sprintf("the notification of the %s has not been delivered to the webhook: %s",
		strings.TrimSpace(string(n.Occasion)+" "+n.Cause), cmp.Or(n.Failure, "it has not answered yet"))
}

// IsAnnouncing reports whether the webhook is still being told of some news.
func (s *State) IsAnnouncing() bool {
	return slices.ContainsFunc(s.Outbox, func(news News) bool { return news.Failure == "" })
}

func (s *State) finishAnnouncement(news News, failure *release.Cause) {
	s.Outbox = slices.DeleteFunc(s.Outbox, func(waiting News) bool { return waiting.Key == news.Key })
	if failure != nil {
		news.Failure = failure.Message
		s.Outbox = append(s.Outbox[max(0, len(s.Outbox)-mostCausesAnnounced):], news)
	}
}

// outagePrefix marks a cause that is told once in a rollout, since a cluster may come and go.
const outagePrefix = "outage "

// queueNews puts what people are still to be told in the outbox.
// A cause that has gone, as after a retry, is news again if it comes back.
func (s *State) queueNews(now time.Time) {
	if !s.Notifies || s.hasStaleMember() {
		return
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
			one.Key = key
			s.Outbox = append(slices.DeleteFunc(s.Outbox, func(old News) bool { return old.Key == key }), one)
		}
	}
	status := s.Status(now)
	for _, cause := range status.Causes[:min(len(status.Causes), mostCausesAnnounced)] {
		key := cause.ID
		if cause.Reason == run.ReasonUnreachable {
			key = outagePrefix + key
		}
		if !status.Phase.Ended() {
			tell(key, News{Occasion: NewCause, Cause: cause.ID})
		}
	}
	if status.Gate != nil {
		tell(string(AtAGate)+" "+s.waveKey()+strings.Join(status.Gate.FailedOn, " "), News{Occasion: AtAGate})
	}
	if status.Phase.Ended() {
		tell(string(Ending), News{Occasion: Ending})
	}
}

// Message is the body of a notification.
type Message struct {
	release.FleetStatus
	Occasion Occasion            `json:"event"`
	Cause    *release.FleetCause `json:"cause,omitempty"`
	Link     string              `json:"link"`
}

// Message tells the news, and reports whether the status still bears it out.
func (n News) Message(status release.FleetStatus) (_ Message, isStillTrue bool) {
	status.Warnings = nil // they are about the notifications themselves
	message := Message{FleetStatus: status, Occasion: n.Occasion}
	message.Link = cmp.Or(status.ConsoleURL, "belay fleet status "+status.Name)
	switch n.Occasion {
	case AtAGate:
		return message, status.Gate != nil
	case Ending:
		return message, status.Phase.Ended()
	}
	i := slices.IndexFunc(status.Causes, func(cause release.FleetCause) bool { return cause.ID == n.Cause })
	if i >= 0 {
		message.Cause = &status.Causes[i]
	}
	return message, i >= 0
}

// Lines are the message for a chat, without its link.
func (m Message) Lines() []string {
	stands := string(m.Phase)
	if m.Phase == release.Running && m.Why != "" {
		stands = "Stopped, while the members that have started finish"
	}
	summary := fmt.Sprintf("Fleet %s, wave %d of %d: %s", m.Name, m.Wave, m.Waves, stands)
	switch {
	case m.Cause != nil:
		cause := release.Cause{Object: m.Cause.Object, Message: m.Cause.Message}
		summary += fmt.Sprintf(": %s (%s)", cause, text.List(m.Cause.Members, 5))
	case m.Gate != nil:
		summary += fmt.Sprintf(" for %s (%s)", text.Count(len(m.Gate.Members), "member"), text.List(m.Gate.Members, 5))
	case m.Why != "":
		summary += ": " + m.Why
	}
	return []string{text.Line(summary, 1000), "Started by " + m.StartedBy}
}
