package run

import (
	"slices"
	"time"

	"github.com/belay/belay/release"
)

// mostPastHolds bounds what travels with every step.
const mostPastHolds = 50

// noteStart keeps the time of a step's first start. One that only looks again at what it had seen keeps its times.
func (s *Step) noteStart(now time.Time) {
	if s.StartedAt.IsZero() {
		s.StartedAt = now
	}
	if !s.Recheck && !s.EndedAt.IsZero() {
		s.Idle += release.Duration(now.Sub(s.EndedAt))
		s.EndedAt = time.Time{}
	}
}

func (s *Step) noteEnd(now time.Time) {
	if !s.StartedAt.IsZero() && s.EndedAt.IsZero() {
		s.EndedAt = now
	}
}

func (s *Step) keepTimesOf(old Step) {
	s.StartedAt = old.StartedAt
	s.EndedAt = old.EndedAt
	s.Idle = old.Idle
}

func (s *State) recordHold(step *Step, now time.Time) {
	if step.Kind != KindApproval { // which is nothing but the wait for its answer
		step.noteEnd(now)
	}
	kept := s.PastHolds[max(0, len(s.PastHolds)+1-mostPastHolds):]
	s.PastHolds = append(slices.Clone(kept), s.OpenHold())
}

// OpenHold is the record of the hold that the run is at.
func (s *State) OpenHold() release.PastHold {
	return release.PastHold{ID: s.Hold.ID, Step: s.Hold.Step, Since: s.Hold.Since, Cause: s.Evidence.Cause()}
}

// holds lists the run's holds, each with the decision that has ended it.
func (s *State) holds() []release.PastHold {
	holds := slices.Clone(s.PastHolds)
	for i, hold := range holds {
		for _, decision := range s.Decisions {
			if decision.Hold == hold.ID && decision.Refused == "" {
				holds[i].Answer = &decision
			}
		}
	}
	return holds
}

// doneBeside completes a step whose work another has done with its own.
func (s *Step) doneBeside(other Step, now time.Time) {
	s.State = release.StepDone
	s.Attempts++
	s.StartedAt = other.StartedAt
	s.EndedAt = now
}
