package journal

import (
	"slices"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/secrets"
	"github.com/belay/belay/release"
)

// These keep a journal well within the size of a Secret.
const (
	mostHoldsWithEvidence = 5
	mostOutputBytes       = 128 << 10
)

// keepHoldEvidence copies what explains the open hold to where it outlives a fix and the run.
func (j *Journal) keepHoldEvidence() {
	state := j.State
	if state.Phase != release.Paused {
		return
	}
	if slices.ContainsFunc(j.HoldEvidence, func(kept release.PastHold) bool { return kept.ID == state.Hold.ID }) {
		return
	}
	evidence := release.PastHold{ID: state.Hold.ID, Events: state.Evidence.Events, Changed: j.changedOfCauses()}
	if reason := state.Evidence.Cause().Reason; reason != run.ReasonPaused && reason != run.ReasonInterrupted {
		evidence.Logs = j.logsOfTrouble()
	}
	j.HoldEvidence = append(j.HoldEvidence[max(0, len(j.HoldEvidence)+1-mostHoldsWithEvidence):], evidence)
}

// logsOfTrouble names the attempt if the run's last hold was at a hook.
func (j *Journal) logsOfTrouble() []release.Log {
	if holds := j.State.PastHolds; len(holds) > 0 {
		if step := j.State.Step(holds[len(holds)-1].Step); step != nil {
			return ofAttempt(j.Logs, step.HookAttempt())
		}
	}
	return j.Logs
}

func ofAttempt(logs []release.Log, attempt int) []release.Log {
	logs = slices.Clone(logs)
	for i := range logs {
		logs[i].Attempt = attempt
	}
	return logs
}

func (j *Journal) outputByAttempt() []release.Output {
	all := slices.Clone(j.Output)
	for i, output := range all {
		step := j.State.Step(output.Step)
		all[i].IsEarlier = step == nil || output.Attempt > 0 && output.Attempt < step.HookAttempt()
	}
	return all
}

// changedOfCauses leaves out what was noted for an earlier trouble.
func (j *Journal) changedOfCauses() []release.Difference {
	return slices.DeleteFunc(slices.Clone(j.Changed), func(changed release.Difference) bool {
		isAboutIt := func(cause release.Cause) bool { return cause.Object == changed.Object }
		return !slices.ContainsFunc(j.State.Evidence.Causes, isAboutIt)
	})
}

func (j *Journal) withEvidence(holds []release.PastHold) []release.PastHold {
	holds = slices.Clone(holds)
	for _, kept := range j.HoldEvidence {
		if i := slices.IndexFunc(holds, func(hold release.PastHold) bool { return hold.ID == kept.ID }); i >= 0 {
			holds[i].Events = kept.Events
			holds[i].Logs = secrets.Withhold(kept.Logs)
			holds[i].Changed = kept.Changed
		}
	}
	return holds
}

// KeepOutput stores the latest lines of one container, and drops those of the earliest others if there is no room.
func (j *Journal) KeepOutput(latest release.Output) {
	j.Output = slices.DeleteFunc(j.Output, func(kept release.Output) bool {
		return kept.Pod == latest.Pod && kept.Container == latest.Container && kept.Step == latest.Step
	})
	j.Output = append(j.Output, latest)
	size := 0
	for i, output := range slices.Backward(j.Output) {
		for _, line := range output.Lines {
			size += len(line)
		}
		if size > mostOutputBytes && i < len(j.Output)-1 {
			j.Output = j.Output[i+1:]
			return
		}
	}
}
