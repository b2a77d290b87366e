package run

import (
	"cmp"
	"slices"
	"time"

	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// mostRefusals bounds what a storm of bad signals can add to the journal. Decisions that took effect are all kept.
const mostRefusals = 50

// Decision is the record of the command, with the refusal if there is one.
func (c Command) Decision(refusal error, now time.Time) release.Decision {
	decision := release.Decision{
		ID:      c.ID,
		Action:  release.Action(text.Line(string(c.Action), 40)),
		At:      now,
		By:      text.Line(cmp.Or(c.By, "unknown"), 200),
		Claimed: !c.Confirmed,
		Reason:  text.Line(c.Reason, 500),
		Hold:    text.Line(c.Hold, 40),
		Via:     text.Line(c.Via, 200),
	}
	if refusal == nil && c.Action == release.ActionRetry {
		decision.Set = c.repairOptions()
	}
	if refusal != nil {
		decision.Refused = text.Line(refusal.Error(), 500)
	}
	return decision
}

// Record adds a command to the run's decisions, with the refusal if there is one.
func (s *State) Record(c Command, refusal error, now time.Time) {
	decision := c.Decision(refusal, now)
	if refusal == nil && s.Hold != nil && !c.ExpectsNoHold() {
		decision.Hold = s.Hold.ID
		decision.Overrides = s.overrideBy(c).String()
	}
	s.Decisions = AddDecision(s.Decisions, decision)
}

// AddDecision returns a new list that ends in the decision. Beyond the limit, it drops the oldest refusal.
func AddDecision(decisions []release.Decision, decision release.Decision) []release.Decision {
	decisions = append(slices.Clone(decisions), decision)
	var refusals []int
	for i, earlier := range decisions {
		if earlier.Refused != "" {
			refusals = append(refusals, i)
		}
	}
	if len(refusals) <= mostRefusals {
		return decisions
	}
	oldest := refusals[0]
	return slices.Delete(decisions, oldest, oldest+1)
}

// AnswerTo finds what became of the command with that ID, so that one which is delivered twice acts once.
func (s *State) AnswerTo(id string) (release.Decision, bool) {
	for _, decision := range s.Decisions {
		if decision.ID == id && id != "" {
			return decision, true
		}
	}
	return release.Decision{}, false
}

// LastInEffect is the latest of the decisions that was not refused, or the zero Decision.
func LastInEffect(decisions []release.Decision) release.Decision {
	for _, decision := range slices.Backward(decisions) {
		if decision.Refused == "" {
			return decision
		}
	}
	return release.Decision{}
}
