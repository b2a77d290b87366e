package release

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// NotStarted is the phase of a fleet's member that has not been given the file's input yet.
const NotStarted Phase = "NotStarted"

// FleetStatus is everything a fleet reports.
type FleetStatus struct {
	Name    string `json:"name"`
	Release string `json:"release"`
	// Phase is Retrying when all that is left is to wait for members that are offline.
	Phase Phase `json:"phase"`
	// OwnerLost is set when there is work left and no workflow to do it. Applying the file again continues.
	OwnerLost bool `json:"ownerLost"`
	// Why says what keeps the fleet from starting more members.
	Why string `json:"why,omitempty"`
	// Wave is the one in progress, from 1, of Waves. A fix and a rollback have waves of their own.
	Wave      int       `json:"wave"`
	Waves     int       `json:"waves"`
	SoakUntil time.Time `json:"soakUntil,omitzero"`
	// Source is the digest to which the source is pinned, and Chart is its name and version.
	Source     string       `json:"source"`
	Chart      string       `json:"chart,omitempty"`
	Members    []Member     `json:"members"`
	Causes     []FleetCause `json:"causes"`
	Decisions  []Decision   `json:"decisions"`
	WorkflowID string       `json:"workflowId"`

	// Input is a digest of the whole file: its source, values, members and waves.
	Input string    `json:"input,omitempty"`
	Home  FleetHome `json:"home,omitzero"`
	// Rollout tells this rollout from the fleet's others.
	Rollout   string    `json:"rollout,omitempty"`
	StartedBy string    `json:"startedBy,omitempty"`
	StartedAt time.Time `json:"startedAt,omitzero"`
	// Gate is set while a wave awaits approval.
	Gate *FleetGate `json:"gate,omitempty"`
	// Diffs are what a plan, or the wave at the gate, would change.
	Diffs    []FleetDiff `json:"diffs,omitempty"`
	Warnings []string    `json:"warnings,omitempty"`
	// ConsoleURL is the fleet's page, if its home's policy names a console.
	ConsoleURL string `json:"consoleURL,omitempty"`
	// PausedBy says who has paused the fleet as a whole, and why.
	PausedBy string `json:"pausedBy,omitempty"`
	// TakesNoValues is set if the source is not a chart, so that there can be no fix.
	TakesNoValues bool `json:"takesNoValues,omitempty"`
	// Earlier has the rollouts before this one, and Events the latest of what has happened to members. Both are oldest
	// first, and only in a status that was asked for.
	Earlier []FleetRollout `json:"earlier,omitempty"`
	Events  []FleetEvent   `json:"events,omitempty"`
}

// FleetEvent is the same thing happening to the runs of some members of one wave.
type FleetEvent struct {
	// At is when it happened to the first, and Until when to the last.
	At    time.Time `json:"at"`
	Until time.Time `json:"until"`
	Wave  int       `json:"wave,omitempty"`
	// Phase is what their runs have come to, for that Cause. It is empty for a Decision, which a person has made on one
	// member's own run.
	Phase      Phase     `json:"phase,omitempty"`
	Cause      string    `json:"cause,omitempty"`
	IsRollback bool      `json:"rollback,omitempty"`
	Decision   *Decision `json:"decision,omitempty"`
	// Members names the first of Count.
	Members []string `json:"members"`
	Count   int      `json:"count"`
}

// FleetHome is where a fleet's own journal is: a namespace, in the cluster of a context or of a task queue's workers.
type FleetHome struct {
	Context   string `json:"context,omitempty"`
	TaskQueue string `json:"taskQueue,omitempty"`
	Namespace string `json:"namespace,omitempty"`
}

// FleetGate is one wave of one input that awaits approval.
type FleetGate struct {
	// ID, as an answer's Hold, approves this very wave and no other.
	ID string `json:"id"`
	// Members are those that the approval lets start.
	Members []string `json:"members"`
	// FailedOn names the members on which the input has failed, if that is why it needs an approval.
	FailedOn []string `json:"failedOn,omitempty"`
	// NotApprovableBy is as in a run's Prospects.
	NotApprovableBy []string `json:"notApprovableBy,omitempty"`
}

// NoGate is the Hold of an approval whose sender has seen no gate. That is then only for members that await approval
// themselves.
const NoGate = "none"

// FleetDiff is what some members would have changed in the same way.
type FleetDiff struct {
	Members []string `json:"members"`
	// Changes have <namespace> for a member's own, if the members' namespaces differ.
	Changes []Change `json:"changes"`
	// Trouble says why the members' runs would be refused, or could not be planned.
	Trouble string `json:"trouble,omitempty"`
	// IdleKeys are as in a Plan. They are looked for on the first member of a fix.
	IdleKeys []string `json:"idleKeys,omitempty"`
}

// FleetRollout is one file's way through a fleet, as a row of a list or a history.
type FleetRollout struct {
	Name    string    `json:"name"`
	Release string    `json:"release"`
	Home    FleetHome `json:"home,omitzero"`
	// Number counts the fleet's rollouts, from 1.
	Number    int    `json:"number"`
	Source    string `json:"source"`
	Input     string `json:"input,omitempty"`
	Chart     string `json:"chart,omitempty"`
	Phase     Phase  `json:"phase"`
	OwnerLost bool   `json:"ownerLost"`
	Why       string `json:"why,omitempty"`
	Wave      int    `json:"wave"`
	Waves     int    `json:"waves"`
	// Done counts those of the Members that have succeeded with it.
	Members   int       `json:"members"`
	Done      int       `json:"done"`
	StartedBy string    `json:"startedBy,omitempty"`
	StartedAt time.Time `json:"startedAt,omitzero"`
	// UpdatedAt is when its phase has last changed.
	UpdatedAt time.Time `json:"updatedAt,omitzero"`
	// NotApprovableBy is that of its gate.
	NotApprovableBy []string   `json:"notApprovableBy,omitempty"`
	Decisions       []Decision `json:"decisions"`
}

// Member is how one target of a fleet stands.
type Member struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
	// Context is empty for a member behind a worker.
	Context string `json:"context,omitempty"`
	Phase   Phase  `json:"phase"`
	// Revision and Chart are its newest, whoever has made that.
	Revision int    `json:"revision,omitempty"`
	Chart    string `json:"chart,omitempty"`
	// Wave is zero for a member that the waves in progress leave out.
	Wave  int    `json:"wave,omitempty"`
	Cause *Cause `json:"cause,omitempty"`
	// Pending is set while the fleet still has something to bring it: the file's input, a fix or a rollback.
	Pending     bool `json:"pending,omitempty"`
	Unreachable bool `json:"unreachable,omitempty"`
	// Outcome is the last thing that the fleet did to it, such as "fixed in place".
	Outcome string `json:"outcome,omitempty"`
	// Shortfall says what a member that succeeded has left out, or has not seen ready.
	Shortfall string `json:"shortfall,omitempty"`
	// Live says which of its revisions has objects in the cluster, as far as the fleet knows.
	Live string `json:"live,omitempty"`
	// HasInput is set if its newest run has the file's input, and has begun to change it. RollbackTo then names the
	// revision that a rollback of the fleet would restore, if it has one.
	HasInput   bool   `json:"hasInput,omitempty"`
	RollbackTo string `json:"rollbackTo,omitempty"`
	// IsPausedDirectly is set if a person has paused its own run. A decision for the whole fleet then passes it over.
	IsPausedDirectly bool `json:"pausedDirectly,omitempty"`
	// CanSkip is set if it is held by something that it could continue without.
	CanSkip bool `json:"canSkip,omitempty"`
}

// FleetCause is the members that one cause holds.
type FleetCause struct {
	ID      string `json:"id"`
	Reason  string `json:"reason"`
	Message string `json:"message"`
	Object  string `json:"object,omitempty"`
	Hint    string `json:"hint,omitempty"`
	// Suggested is the decision that the members' own statuses suggest.
	Suggested Action   `json:"suggested,omitempty"`
	Members   []string `json:"members"`
	// NotApprovableBy is as in the Prospects of those members' runs.
	NotApprovableBy []string `json:"notApprovableBy,omitempty"`
}

// FleetAnswer is the detail of a decision on a fleet, and the payload of its signal.
// With neither Only nor Cause, the decision is for the whole fleet.
type FleetAnswer struct {
	Answer
	// Only names members, and Cause chooses those that one cause holds, by its ID or its reason.
	Only  []string `json:"only,omitzero"`
	Cause string   `json:"cause,omitempty"`
	// Rollout names the one that is answered. Without it, the answer is for the one that is under way on arrival.
	Rollout string `json:"rollout,omitempty"`
	// After is the LastDecision that its sender has seen. With it, the answer is refused if another has come between.
	After string `json:"after,omitempty"`
}

// LastDecision identifies the latest of the decisions that has taken effect.
func LastDecision(decisions []Decision) string {
	for _, decision := range slices.Backward(decisions) {
		if decision.Refused == "" {
			return fmt.Sprint(decision.ID, "@", decision.At.UnixMilli())
		}
	}
	return "none"
}

// Narrow leaves only the members that the answer chooses, and their causes and diffs.
func (s *FleetStatus) Narrow(to FleetAnswer) error {
	if to.Only != nil && len(to.Only) == 0 {
		return errors.New("no member is named; to mean the whole fleet, leave the choice out")
	}
	for _, name := range to.Only {
		if !slices.ContainsFunc(s.Members, func(m Member) bool { return m.Name == name }) {
			return fmt.Errorf("the fleet has no member %.80q; belay fleet status lists them", name)
		}
	}
	if len(to.Only) > 0 {
		s.keepMembers(to.Only)
	}
	s.keepCauses(to.Cause)
	if to.Cause != "" {
		s.keepMembers(s.heldMembers())
	}
	if len(s.Members) == 0 {
		return errors.New("no member is on hold for that cause; belay fleet status lists the causes")
	}
	return nil
}

// keepMembers removes all other members, from the causes and the diffs too.
func (s *FleetStatus) keepMembers(names []string) {
	kept := map[string]bool{}
	for _, name := range names {
		kept[name] = true
	}
	isOther := func(name string) bool { return !kept[name] }
	s.Members = slices.DeleteFunc(s.Members, func(member Member) bool { return isOther(member.Name) })
	for i := range s.Causes {
		cause := &s.Causes[i]
		cause.Members = slices.DeleteFunc(cause.Members, isOther)
	}
	for i := range s.Diffs {
		diff := &s.Diffs[i]
		diff.Members = slices.DeleteFunc(diff.Members, isOther)
	}
	s.Diffs = slices.DeleteFunc(s.Diffs, func(diff FleetDiff) bool { return len(diff.Members) == 0 })
}

// keepCauses leaves the causes that hold a member and have this ID or reason. An empty one matches all.
func (s *FleetStatus) keepCauses(idOrReason string) {
	kept := []FleetCause{} // not nil, which JSON would show as null
	for _, cause := range s.Causes {
		matches := idOrReason == "" || idOrReason == cause.ID || strings.EqualFold(idOrReason, cause.Reason)
		if matches && len(cause.Members) > 0 {
			kept = append(kept, cause)
		}
	}
	s.Causes = kept
}

func (s *FleetStatus) heldMembers() []string {
	var names []string
	for _, cause := range s.Causes {
		names = append(names, cause.Members...)
	}
	return names
}
