package journal

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/release"
)

// This file alone knows what earlier releases have stored. A journal is migrated when it is read, and is stored in
// the present format by the next write.

// firstFormat is what format 1 has in other places than the present one. Its state is flat.
type firstFormat struct {
	State struct {
		Claim struct{ Rules int }
		Steps []struct{ LeftOut, Withheld []object.Ref }
		// Late has the objects that are not ready, and Failed those that have paused the present step.
		Late, Failed, Accepted []object.Ref
		// Answered has the IDs of commands whose decisions were stored without them.
		Answered []string
	}
	Requests []run.Command
}

// migrate reads a journal of format 1.
func migrate(plain []byte) (*Journal, error) {
	j := &Journal{}
	var old firstFormat
	var flat struct{ State json.RawMessage }
	if err := errors.Join(
		json.Unmarshal(plain, j),
		json.Unmarshal(plain, &old),
		json.Unmarshal(plain, &flat),
	); err != nil {
		return nil, err
	}
	j.Format = Format
	s := &j.State
	for _, group := range []any{&s.Identity, &s.Settings, &s.Planned, &s.Position, &s.Timeline} {
		if err := json.Unmarshal(flat.State, group); err != nil {
			return nil, err
		}
	}
	s.Objects = old.objects(s)
	if !s.Phase.Ended() {
		s.AddRecheck()
	}
	if s.Hold != nil && len(s.PastHolds) == 0 {
		s.PastHolds = []release.PastHold{s.OpenHold()}
	}
	for _, command := range old.Requests {
		if !slices.Contains(old.State.Answered, command.ID) {
			j.Inbox = append(j.Inbox, s.Bind(command, nil))
		}
	}
	if old.State.Claim.Rules == 0 {
		completeFirstRelease(j)
	}
	return j, nil
}

// objects gives each object the one outcome that its several lists amounted to.
func (old firstFormat) objects(s *run.State) (all run.Objects) {
	var held string
	if s.Hold != nil {
		held = s.Hold.Step
	}
	for i, step := range old.State.Steps {
		all = all.With(run.Withheld, s.Steps[i].ID, step.Withheld).With(run.WriteSkipped, s.Steps[i].ID, step.LeftOut)
	}
	all = all.With(run.WaitSkipped, "", old.State.Accepted).With(run.NotWritten, held, old.State.Failed)
	for _, ref := range old.State.Late {
		isThatHook := func(step run.Step) bool {
			return step.Kind == run.KindHook && strings.EqualFold(step.HookLabel(), ref.Label(s.Namespace))
		}
		outcome := run.NotReady
		if slices.Contains(old.State.Failed, ref) || slices.ContainsFunc(s.Steps, isThatHook) {
			outcome = run.Failed
		}
		all = all.With(outcome, held, []object.Ref{ref})
	}
	return all
}

// completeFirstRelease adds what the first release did not store. It had no error codes beside its reasons, and it let
// a failed hook run again after any retry, without counting that as a rerun.
func completeFirstRelease(j *Journal) {
	j.State.Evidence.ErrorCode = cmp.Or(j.State.Evidence.ErrorCode, codeOfReason(j.State.Evidence.Cause().Reason))
	for key, entry := range j.Hooks {
		entry.Evidence.ErrorCode = cmp.Or(entry.Evidence.ErrorCode, codeOfReason(entry.Evidence.Cause().Reason))
		j.Hooks[key] = entry
	}
	for i, step := range j.State.Steps {
		entry := j.Hooks[step.HookKey()]
		endedBadly := entry.Result == run.HookFailed || entry.Result == run.HookUnknown
		if endedBadly && entry.Retries < step.Retries && !entry.AllowsRerun(step) {
			j.State.Steps[i].Reruns = entry.Reruns + 1
			j.State.Steps[i].RerunMode = run.RerunAfterItEnds
		}
	}
}

// codeOfReason is the error code of a cause that the first release has stored with only its reason.
func codeOfReason(reason string) run.ErrorCode {
	return map[string]run.ErrorCode{
		run.ReasonPaused:        run.CodePaused,
		run.ReasonUnreachable:   run.CodeOutage,
		run.ReasonConvention:    run.CodePolicy,
		run.ReasonInvalidPolicy: run.CodePolicy,
		run.ReasonMissing:       run.CodeMissing,
		run.ReasonJobFailed:     run.CodeTaskFailed,
		run.ReasonPodFailed:     run.CodeTaskFailed,
		run.ReasonUnknown:       run.CodeOutcomeUnknown,
	}[reason]
}
