package run

import (
	"slices"
	"strings"

	"github.com/belay/belay/internal/rules/object"
)

// approve agrees to what the held step has shown, and no more: the data that a write would destroy, the whole plan, or
// the data to prune.
func (s *State) approve() {
	switch {
	case s.Evidence.Fault == FaultLosesData:
		s.MayLose = slices.Concat(s.MayLose, object.Labels(s.Failed, s.Namespace))
	case s.Step(s.Hold.Step).Kind == KindApproval:
		s.Approved = s.Plan.Fingerprint
		s.MayLose = slices.Concat(s.MayLose, s.Plan.Losses)
	default:
		s.Approved = s.Plan.Fingerprint
	}
	s.resume()
}

// withdrawApproval is for objects that are to be replaced once more: what they hold by now was never given up.
func (s *State) withdrawApproval(labels []string) {
	s.MayLose = without(s.MayLose, func(approved string) bool {
		return slices.ContainsFunc(labels, func(label string) bool { return strings.EqualFold(label, approved) })
	})
}
