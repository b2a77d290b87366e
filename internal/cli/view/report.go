package view

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

const mostEvents = 5

// Status prints the steps and the report.
func (s Screen) Status(status release.Status, flags string) {
	shown := false
	for _, step := range status.Steps {
		if !isBookkeeping(step) {
			s.step(step)
			shown = true
		}
	}
	if shown {
		fmt.Fprintln(s)
	}
	s.Report(status, flags)
}

// Report says where a run stands and why: the cause, what still serves, what already ran, and what could come next.
// flags are those that the next commands need in order to reach the same release.
func (s Screen) Report(status release.Status, flags string) {
	s.line(bold, "%s", headline(status))
	if status.Cause != nil {
		var lines, hints []string
		for _, cause := range append([]release.Cause{*status.Cause}, status.OtherCauses...) {
			lines = append(lines, describe(cause))
			if cause.Hint != "" && !slices.Contains(hints, cause.Hint) {
				hints = append(hints, cause.Hint)
			}
		}
		s.field("Cause", lines...)
		s.field("Hint", hints...)
	}
	if status.Phase == release.Succeeded && len(status.Late) > 0 {
		s.field("Late", text.List(status.Late, 10))
	}
	s.evidence(status)
	s.field("Already", already(status)...)
	s.field("Note", status.Warnings...)
	s.decided(status.Decisions)
	s.field("Next", next(status, flags)...)
	if status.Phase == release.AwaitingApproval {
		fmt.Fprintln(s)
		s.changes(status.Changes)
	}
	if notes := strings.TrimSpace(status.Notes); notes != "" {
		s.line(plain, "\nNOTES:\n%s", notes)
		if len(status.LeftOut) > 0 {
			fmt.Fprintln(s)
		}
	}
	s.leftOut(status.LeftOut) // last, so that the end of a pipeline's log has it
}

func (s Screen) leftOut(omissions []release.Omission) {
	const most = 20
	var lines []string
	for _, omission := range omissions[:min(len(omissions), most)] {
		lines = append(lines, omission.String())
	}
	if rest := len(omissions) - most; rest > 0 {
		lines = append(lines, fmt.Sprintf("and %d more; -o json has them all", rest))
	}
	s.field("Left out", lines...)
}

func (s Screen) decided(decisions []release.Decision) {
	var lines []string
	for _, decision := range decisions[max(0, len(decisions)-5):] {
		lines = append(lines, decision.String())
	}
	s.field("Decided", lines...)
}

func headline(s release.Status) string {
	untouched := "Nothing was rolled back."
	if s.Serving != "" {
		untouched = "Nothing was rolled back; " + s.Serving + "."
	}
	switch {
	case s.Operation == release.Uninstall && s.Phase.Held():
		return fmt.Sprintf("The uninstall of %s is held. To go on deletes the release; abort leaves what is still there.", s.Release)
	case s.Operation == release.Uninstall && s.Phase == release.Aborted:
		return fmt.Sprintf("The uninstall of %s was aborted. The cluster is as the run left it.", s.Release)
	case s.Phase == release.Paused:
		return fmt.Sprintf("%s is paused at revision %d. %s", s.Release, s.Revision, untouched)
	case s.Phase == release.AwaitingApproval:
		return fmt.Sprintf("%s is awaiting approval at revision %d.", s.Release, s.Revision)
	case s.Phase == release.Aborted, s.Phase == release.Superseded:
		return fmt.Sprintf("%s: revision %d was %s. The cluster is as the run left it.", s.Release, s.Revision, strings.ToLower(string(s.Phase)))
	case s.Phase == release.Refused:
		return fmt.Sprintf("%s: the %s was refused, and nothing was changed.", s.Release, s.Operation)
	case s.OwnerLost:
		return fmt.Sprintf("%s: owner lost. Revision %d stopped in the middle; nothing was rolled back.", s.Release, s.Revision)
	case s.Phase != release.Succeeded:
		return fmt.Sprintf("%s is %s at revision %d.", s.Release, s.Phase, s.Revision)
	case s.Operation == release.Uninstall && len(s.LeftOut) > 0:
		return s.Release + " is uninstalled, but for what was left out."
	case s.Operation == release.Uninstall:
		return s.Release + " is uninstalled."
	case len(s.Late) > 0:
		return fmt.Sprintf("%s is deployed at revision %d, with %s not ready.", s.Release, s.Revision, text.Count(len(s.Late), "object"))
	case len(s.LeftOut) > 0:
		return fmt.Sprintf("%s is deployed at revision %d in namespace %s, but for what was left out.", s.Release, s.Revision, s.Namespace)
	}
	return fmt.Sprintf("%s is deployed at revision %d in namespace %s.", s.Release, s.Revision, s.Namespace)
}

func (s Screen) evidence(status release.Status) {
	var events, now []string
	for _, event := range status.Events {
		// Normal events are shown only where there is nothing more telling. The JSON has them all.
		if len(events) < mostEvents && (event.Type != "Normal" || status.Events[0].Type == "Normal") {
			events = append(events, fmt.Sprintf("%s %s ×%d  %s", event.Type, event.Reason, event.Count, event.Message))
		}
	}
	s.field("Events", events...)
	for _, log := range status.Logs {
		s.field("Log", fmt.Sprintf("%s, container %s:\n│ %s", log.Object, log.Container, strings.ReplaceAll(log.Text, "\n", "\n│ ")))
	}
	for _, standing := range status.Now {
		if standing.Ready {
			standing.Detail = "ready, so a retry would go on"
		}
		now = append(now, standing.Object+": "+standing.Detail)
	}
	if len(now) > 0 {
		s.field("Paused", "at "+status.Hold.Since.UTC().Format(time.RFC3339)+"; the above is from then")
		s.field("Now", now...)
	}
}

// HooksThatRan names the hooks that have done their work.
func HooksThatRan(status release.Status) []string {
	var ran []string
	for _, step := range status.Steps {
		if _, name, _ := strings.Cut(step.ID, "/"); step.Runs && step.State == release.StepDone {
			ran = append(ran, name)
		}
	}
	return ran
}

func already(status release.Status) []string {
	switch ran := HooksThatRan(status); {
	case len(ran) == 0, status.Phase == release.Succeeded:
		return nil
	case status.Phase.Ended():
		return []string{text.List(ran, 10) + " ran"}
	default:
		return []string{text.List(ran, 10) + " ran, and will not run again"}
	}
}

func next(status release.Status, flags string) []string {
	command := func(verb string) string {
		return fmt.Sprintf("belay %s %s -n %s%s", verb, status.Release, status.Namespace, flags)
	}
	if status.OwnerLost {
		return []string{command("retry") + "      (it goes on from that step)"}
	} else if status.Hold == nil {
		return nil
	}
	choices := status.Hold.Choices
	first, suffix := choices[0], ""
	if status.Hold.Suggested == release.ActionFix {
		first, suffix = release.ActionFix, " --set …"
	}
	others := slices.DeleteFunc(slices.Clone(choices), func(choice release.Action) bool { return choice == first })
	return []string{fmt.Sprintf("%s%s      (or: %s)", command(string(first)), suffix, text.List(others, 10)), command("ui")}
}
