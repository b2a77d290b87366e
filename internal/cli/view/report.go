package view

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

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
		s.causes(append([]release.Cause{*status.Cause}, status.OtherCauses...))
	}
	if status.Phase == release.Succeeded && len(status.Late) > 0 {
		s.field("Late", text.List(status.Late, 10))
	}
	s.evidence(status)
	if len(status.Unchecked) > 0 {
		s.field(
			"Unchecked",
			text.List(status.Unchecked, 10)+": not known to be ready, since the status cannot be judged",
			"to add a rule: --readiness FILE, with [{apiVersion, kind, current: EXPRESSION IN CEL}]",
		)
	}
	s.field("Already", alreadyLines(status)...)
	s.field("Note", status.Warnings...)
	s.decided(status.Decisions)
	s.field("Next", nextCommands(status, flags)...)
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

func (s Screen) causes(causes []release.Cause) {
	var lines, hints []string
	for _, cause := range causes {
		lines = append(lines, describe(cause))
		if cause.Hint != "" && !slices.Contains(hints, cause.Hint) {
			hints = append(hints, cause.Hint)
		}
	}
	s.field("Cause", lines...)
	s.field("Hint", hints...)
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
	const most = 5
	latest := decisions[max(0, len(decisions)-most):]
	var lines []string
	for _, decision := range latest {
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
		return fmt.Sprintf("The uninstall of %s is held. To go on deletes the release; "+
			"abort leaves what is still there.", s.Release)
	case s.Operation == release.Uninstall && s.Phase == release.Aborted:
		return fmt.Sprintf("The uninstall of %s was aborted. The cluster is as the run left it.", s.Release)
	case s.Phase == release.Paused:
		return fmt.Sprintf("%s is paused at revision %d. %s", s.Release, s.Revision, untouched)
	case s.Phase == release.AwaitingApproval:
		return fmt.Sprintf("%s is awaiting approval at revision %d.", s.Release, s.Revision)
	case s.Phase == release.Aborted, s.Phase == release.Superseded:
		return fmt.Sprintf("%s: revision %d was %s. The cluster is as the run left it.",
			s.Release, s.Revision, strings.ToLower(string(s.Phase)))
	case s.Phase == release.Refused:
		return fmt.Sprintf("%s: the %s was refused, and nothing was changed.", s.Release, s.Operation)
	case s.OwnerLost:
		return fmt.Sprintf("%s: owner lost. Revision %d stopped in the middle; nothing was rolled back.",
			s.Release, s.Revision)
	case s.Phase != release.Succeeded:
		return fmt.Sprintf("%s is %s at revision %d.", s.Release, s.Phase, s.Revision)
	}
	return successHeadline(s)
}

func successHeadline(s release.Status) string {
	switch {
	case s.Operation == release.Uninstall && len(s.LeftOut) > 0:
		return s.Release + " is uninstalled, but for what was left out."
	case s.Operation == release.Uninstall:
		return s.Release + " is uninstalled."
	case len(s.Late) > 0:
		return fmt.Sprintf("%s is deployed at revision %d, with %s not ready.",
			s.Release, s.Revision, text.Count(len(s.Late), "object"))
	case len(s.LeftOut) > 0:
		return fmt.Sprintf("%s is deployed at revision %d in namespace %s, but for what was left out.",
			s.Release, s.Revision, s.Namespace)
	}
	return fmt.Sprintf("%s is deployed at revision %d in namespace %s.", s.Release, s.Revision, s.Namespace)
}

func (s Screen) evidence(status release.Status) {
	s.field("Events", eventLines(status.Events)...)
	for _, log := range slices.Concat(status.Logs, status.HookLogs) {
		quoted := "│ " + strings.ReplaceAll(log.Text, "\n", "\n│ ")
		s.field("Log", fmt.Sprintf("%s, container %s:\n%s", log.Object, log.Container, quoted))
	}
	switch {
	case len(status.Now) == 0:
	case status.Hold == nil:
		s.field("Now", deployedLines(status.Now)...)
	default:
		s.field("Paused", "at "+status.Hold.Since.UTC().Format(time.RFC3339)+"; the above is from then")
		s.field("Now", nowLines(status.Now)...)
	}
}

// eventLines shows Normal events only where there is nothing more telling, which would come first. The JSON has them
// all.
func eventLines(events []release.Event) []string {
	const most = 5
	onlyNormal := len(events) > 0 && events[0].Type == "Normal"
	var lines []string
	for _, event := range events {
		if event.Type != "Normal" || onlyNormal {
			lines = append(lines, fmt.Sprintf("%s %s ×%d  %s", event.Type, event.Reason, event.Count, event.Message))
		}
	}
	return lines[:min(len(lines), most)]
}

func nowLines(objects []release.Standing) []string {
	var lines []string
	for _, object := range objects {
		detail := object.Detail
		if object.Ready {
			detail = "ready, so a retry would go on"
		}
		lines = append(lines, object.Object+": "+detail)
	}
	return lines
}

// deployedLines names the objects of a deployed release that are not ready, and counts the others.
func deployedLines(objects []release.Standing) (lines []string) {
	const most = 10
	ready, unchecked := 0, 0
	for _, object := range objects {
		switch {
		case object.Ready:
			ready++
		case object.Unchecked:
			unchecked++
		case len(lines) < most:
			lines = append(lines, object.Object+" is not ready: "+object.Detail)
		}
	}
	summary := fmt.Sprintf("%d of %s ready", ready, text.Count(len(objects), "object"))
	if unchecked > 0 {
		summary += fmt.Sprintf(", %d unchecked", unchecked)
	}
	return append(lines, summary)
}

// HooksThatRan names the hooks that have done their work. Tests are not among them, since they may run again.
func HooksThatRan(status release.Status) []string {
	var ran []string
	for _, step := range status.Steps {
		if step.Runs && step.State == release.StepDone && !strings.HasPrefix(step.ID, "test/") {
			_, name, _ := strings.Cut(step.ID, "/")
			ran = append(ran, name)
		}
	}
	return ran
}

func alreadyLines(status release.Status) []string {
	ran := HooksThatRan(status)
	switch {
	case len(ran) == 0, status.Phase == release.Succeeded:
		return nil
	case status.Phase.Ended():
		return []string{text.List(ran, 10) + " ran"}
	default:
		return []string{text.List(ran, 10) + " ran, and will not run again"}
	}
}

func nextCommands(status release.Status, flags string) []string {
	command := func(verb string) string {
		return fmt.Sprintf("belay %s %s -n %s%s", verb, status.Release, status.Namespace, flags)
	}
	if status.OwnerLost {
		return []string{command("retry") + "      (it goes on from that step)"}
	}
	if status.Hold == nil {
		return nil
	}
	choices := status.Hold.Choices
	first := choices[0]
	suggestion := command(string(first))
	if status.Hold.Suggested == release.ActionFix {
		first = release.ActionFix
		suggestion = command("fix") + " --set …"
	}
	others := slices.DeleteFunc(slices.Clone(choices), func(choice release.Action) bool { return choice == first })
	return []string{
		fmt.Sprintf("%s      (or: %s)", suggestion, text.List(others, 10)),
		command("ui"),
	}
}
