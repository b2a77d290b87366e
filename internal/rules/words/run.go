// Package words has the sentences that describe a status, so that the terminal, the console and Temporal's web UI all
// say the same.
package words

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// Headline says where a run stands.
func Headline(s release.Status) string {
	untouched := "Nothing was rolled back."
	if s.Serving != "" {
		untouched = "Nothing was rolled back; " + s.Serving + "."
	}
	switch {
	case IsFrozen(s):
		return fmt.Sprintf("The %s of %s is waiting for a freeze to end. Nothing has been changed.",
			s.Operation, s.Release)
	case s.Operation == release.Uninstall && s.Phase.Held():
		return fmt.Sprintf("The uninstall of %s is on hold. Continuing deletes the release, "+
			"and aborting keeps what is still there.", s.Release)
	case s.Operation == release.Uninstall && s.Phase == release.Aborted:
		return fmt.Sprintf("The uninstall of %s was aborted. The cluster is as the run left it.", s.Release)
	case s.Phase == release.Paused:
		return fmt.Sprintf("%s is paused at revision %d. %s", s.Release, s.Revision, untouched)
	case s.Phase == release.AwaitingApproval:
		return fmt.Sprintf("%s is awaiting approval at revision %d.", s.Release, s.Revision)
	case run.WasRolledBack(s.Phase, s.Decisions):
		return fmt.Sprintf("%s: revision %d was ended by a rollback.", s.Release, s.Revision)
	case s.IsPast && s.Phase.Ended():
		return fmt.Sprintf("%s: revision %d %s. A later revision has followed it.",
			s.Release, s.Revision, Ending(s.Phase))
	case s.Phase == release.Aborted, s.Phase == release.Superseded:
		return fmt.Sprintf("%s: revision %d was %s. The cluster is as the run left it.",
			s.Release, s.Revision, strings.ToLower(string(s.Phase)))
	case s.Phase == release.Refused && s.Skipped:
		return fmt.Sprintf("%s is unchanged at revision %d, but it is not ready. No run was started.",
			s.Release, s.Revision)
	case s.Phase == release.Refused:
		return fmt.Sprintf("%s: the %s was refused, and nothing was changed.", s.Release, s.Operation)
	case s.OwnerLost:
		return fmt.Sprintf("The run of %s stopped in the middle of revision %d, because its Belay process has died. "+
			"Nothing was rolled back.",
			s.Release, s.Revision)
	case s.Phase != release.Succeeded:
		return fmt.Sprintf("%s is %s at revision %d.", s.Release, s.Phase, s.Revision)
	}
	return successHeadline(s)
}

// Ending is a run's last phase, as it follows the run's name in a sentence.
func Ending(phase release.Phase) string {
	if phase == release.Succeeded {
		return "succeeded"
	}
	return "was " + strings.ToLower(string(phase))
}

// Live says which revisions have objects in the cluster.
func Live(present []release.Presence) string {
	var parts []string
	for _, one := range present {
		if one.InPart {
			parts = append(parts, fmt.Sprint("parts of revision ", one.Revision))
		} else {
			parts = append(parts, fmt.Sprint("revision ", one.Revision))
		}
	}
	return cmp.Or(strings.Join(parts, ", and "), "no revision")
}

// IsFrozen reports whether the run is on hold for a freeze.
func IsFrozen(s release.Status) bool {
	return s.Phase == release.Paused && s.Cause != nil && s.Cause.Reason == run.ReasonFrozen
}

func successHeadline(s release.Status) string {
	switch {
	case s.Skipped:
		return fmt.Sprintf("%s is unchanged, and stays deployed at revision %d in namespace %s.", s.Release, s.Revision,
			s.Namespace)
	case s.Operation == release.Uninstall && len(s.LeftOut) > 0:
		return fmt.Sprintf("%s is uninstalled. Skipped: %s.", s.Release, skipped(s))
	case s.Operation == release.Uninstall:
		return s.Release + " is uninstalled."
	case len(s.Late) > 0:
		return fmt.Sprintf("%s is deployed at revision %d, with %s not ready.",
			s.Release, s.Revision, text.Count(len(s.Late), "object"))
	case len(s.LeftOut) > 0:
		return fmt.Sprintf("%s is deployed at revision %d in namespace %s. Skipped: %s.",
			s.Release, s.Revision, s.Namespace, skipped(s))
	case s.Operation == release.Rollback && s.Target > 0:
		return fmt.Sprintf("%s is deployed at revision %d in namespace %s, which restores revision %d.",
			s.Release, s.Revision, s.Namespace, s.Target)
	}
	return fmt.Sprintf("%s is deployed at revision %d in namespace %s.", s.Release, s.Revision, s.Namespace)
}

func skipped(s release.Status) string {
	var names []string
	for _, omission := range s.LeftOut {
		if name := cmp.Or(omission.Object, omission.Step); !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return text.List(names, 3)
}

// Describe is a cause with where and how often it was seen, and without its hint.
func Describe(cause release.Cause) string {
	var seen []string
	switch {
	case cause.Pod != "" && cause.Count > 1:
		seen = append(seen, fmt.Sprintf("%s and %d more", cause.Pod, cause.Count-1))
	case cause.Pod != "":
		seen = append(seen, cause.Pod)
	case cause.Count > 1:
		seen = append(seen, fmt.Sprintf("and %d more", cause.Count-1))
	}
	if cause.Attempts > 1 {
		seen = append(seen, text.Count(cause.Attempts, "attempt"))
	}
	cause.Hint = ""
	if len(seen) == 0 {
		return cause.String()
	}
	return fmt.Sprintf("%s (%s)", cause, strings.Join(seen, ", "))
}

// IsBookkeeping reports whether a step is of no interest to people.
func IsBookkeeping(step release.Step) bool {
	quiet := step.ID == "claim" || step.ID == "record" || step.ID == "finish" || strings.HasSuffix(step.ID, "/cleanup")
	return quiet && step.State != release.StepHeld && step.State != release.StepRetrying
}

// HooksThatRan names the hooks that have done their work. Tests are not among them, since they may run again.
func HooksThatRan(status release.Status) []string {
	return hooksThat(status, func(step release.Step) bool { return step.State == release.StepDone })
}

// HooksThatDidNotFinish names those that were started, and have failed, were skipped or have no result.
func HooksThatDidNotFinish(status release.Status) []string {
	return hooksThat(status, func(step release.Step) bool {
		return step.Attempts > 0 && step.State != release.StepDone
	})
}

func hooksThat(status release.Status, match func(release.Step) bool) (names []string) {
	for _, step := range status.Steps {
		if step.Runs && match(step) && !strings.HasPrefix(step.ID, "test/") {
			_, name, _ := strings.Cut(step.ID, "/")
			names = append(names, name)
		}
	}
	return names
}

// AlreadyRan says what a run that has not succeeded cannot take back.
func AlreadyRan(status release.Status) []string {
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

// ChangeTitle names a change, without its diff.
func ChangeTitle(change release.Change) string {
	title := string(change.Action) + " " + change.Object
	switch {
	case change.Hook != "" && change.NoEffect != "":
		return title + " (a hook for " + change.Hook + "; " + change.NoEffect + ")"
	case change.NoEffect != "" && change.Action == release.Delete:
		return "keep " + change.Object + " (no longer in the release, but " + change.NoEffect + ")"
	case change.NoEffect != "":
		return title + " (" + change.NoEffect + ")"
	case change.Hook != "":
		return title + " (a hook for " + change.Hook + ")"
	case change.NeedsApproval:
		return title + " (destroys data, and needs approval)"
	default:
		return title
	}
}

var workloadKinds = []string{
	"Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "ReplicationController", "Job", "CronJob", "Pod",
}

// RevertedWorkloads names the existing workloads that the rollback would change or delete.
func RevertedWorkloads(plan release.Plan) []string {
	var workloads []string
	for _, change := range plan.Changes {
		kind, _, _ := strings.Cut(change.Object, "/")
		if change.Action != release.Create && change.Hook == "" && slices.Contains(workloadKinds, kind) {
			workloads = append(workloads, change.Object)
		}
	}
	return workloads
}

// Standing says how a run's objects stand at the time of asking.
func Standing(status release.Status) []string {
	switch {
	case len(status.Now) == 0:
		return nil
	case status.Hold == nil:
		return deployedLines(status.Now)
	default:
		return nowLines(status.Now)
	}
}

func nowLines(objects []release.Standing) []string {
	var lines []string
	for _, object := range objects {
		detail := object.Detail
		if object.Ready {
			detail = "ready now, so a retry would continue the run"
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
	if rest := len(objects) - ready - unchecked - len(lines); rest > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", rest))
	}
	summary := fmt.Sprintf("%d of %s ready", ready, text.Count(len(objects), "object"))
	if unchecked > 0 {
		summary += fmt.Sprintf(", %d unchecked", unchecked)
	}
	return append(lines, summary)
}
