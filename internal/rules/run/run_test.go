package run

import (
	"time"

	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/release"
)

const (
	migrate  = "pre-upgrade/Job/migrate"
	account  = "pre-upgrade/ServiceAccount/migrate"
	announce = "post-upgrade/Job/announce"
)

var (
	noon = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

	web   = object.Ref{APIVersion: "apps/v1", Kind: "Deployment", Namespace: "prod", Name: "web"}
	extra = object.Ref{APIVersion: "v1", Kind: "ConfigMap", Namespace: "prod", Name: "extra"}
)

// shopPlan has the steps crds, account, migrate, apply, wait, apply-2, wait-2, prune and announce.
func shopPlan() Plan {
	return Plan{
		CRDs:  1,
		Waves: 2,
		Stale: 1,
		Pre: Hooks{
			Event: "pre-upgrade",
			List:  []Hook{{ID: account, Digest: "1"}, {ID: migrate, Digest: "1", Runs: true}},
		},
		Post: Hooks{Event: "post-upgrade", List: []Hook{{ID: announce, Digest: "1", Runs: true}}},
	}
}

// before is an upgrade that has done every step before the given one.
func before(step string) *State {
	s := New("run", release.Spec{Operation: release.Upgrade, Release: "shop", Namespace: "prod"}, "ada", noon)
	s.Lease = Lease{Epoch: 1}
	s.LastGood = 1
	s.Plan = shopPlan()
	s.Steps = s.stepsFor(shopPlan(), s.Options)
	s.walkTo(step)
	return &s
}

// walkTo lets steps succeed until the given one is next, or the run has ended. It returns those that it did.
func (s *State) walkTo(id string) (did []string) {
	for s.Phase.Moving() && s.Current().ID != id {
		did = append(did, s.doNext(Outcome{Result: Done, RecordUID: "record"}))
	}
	return did
}

// doNext does the next step, with the outcome.
func (s *State) doNext(outcome Outcome) string {
	step, _ := s.Begin(noon)
	s.Conclude(step.ID, outcome, noon)
	return step.ID
}

func heldAt(step string, outcome Outcome) *State {
	s := before(step)
	s.doNext(outcome)
	return s
}

func pausedAt(step string) *State {
	s := heldAt(step, Outcome{Result: Stopped})
	s.Decide(Command{Action: release.ActionPause}, noon)
	return s
}

func stuck(code ErrorCode) Outcome {
	return Outcome{Result: Stuck, Evidence: Evidence{Causes: []release.Cause{{Reason: "AnyReason"}}, ErrorCode: code}}
}

func refusing(refs ...object.Ref) Outcome {
	outcome := stuck("")
	outcome.Refused = refs
	return outcome
}

func late(result Result, refs ...object.Ref) Outcome {
	outcome := stuck("")
	outcome.Result = result
	outcome.Late = refs
	return outcome
}

func command(action release.Action, answer release.Answer) Command {
	return Command{Action: action, Answer: answer}
}
