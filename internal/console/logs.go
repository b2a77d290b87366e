package console

import (
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// linesInView is how much of a log's end is open. An error is there, if anywhere.
const linesInView = 12

// shownLog is the end of one container's output.
type shownLog struct {
	Caption string
	// Tail is in view, and the lines before it are folded away.
	Tail, Folded string
	FoldedLines  int
	// IsEarlier is set for an attempt that another has followed.
	IsEarlier bool
}

func logOf(log release.Log) shownLog {
	shown := shownLog{Caption: "The end of the log of " + log.Object + ", container " + log.Container}
	if log.Attempt > 0 {
		shown.Caption += fmt.Sprint(", attempt ", log.Attempt)
	}
	if log.Previous {
		shown.Caption += ", before its last restart"
	}
	lines := strings.Split(strings.TrimRight(text.Clean(log.Text), "\n"), "\n")
	shown.FoldedLines = max(0, len(lines)-linesInView)
	shown.Folded = strings.Join(lines[:shown.FoldedLines], "\n")
	shown.Tail = strings.Join(lines[shown.FoldedLines:], "\n")
	return shown
}

func logsOf(logs []release.Log) (shown []shownLog) {
	for _, log := range logs {
		shown = append(shown, logOf(log))
	}
	return shown
}

// hookLogsOf has what the run's hooks have printed, unless the evidence of its trouble has that already.
func hookLogsOf(status release.Status) []shownLog {
	shown, evidence := logsOf(status.HookLogs), slices.Concat(status.Logs, status.HookLogs)
	for _, output := range status.Output {
		isIt := func(log release.Log) bool { return strings.HasSuffix(log.Object, output.Pod) }
		if slices.ContainsFunc(evidence, isIt) {
			continue
		}
		one := logOf(release.Log{
			Object: output.Step, Container: output.Container, Attempt: output.Attempt,
			Text: strings.Join(output.Lines, "\n"),
		})
		one.Caption += " (pod " + output.Pod + ")"
		one.IsEarlier = output.IsEarlier
		shown = append(shown, one)
	}
	return shown
}
