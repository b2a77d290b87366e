package secrets

import (
	"slices"

	"github.com/belay/belay/release"
)

const withheld = "(This log is withheld, since its pod uses a Secret that could not be read in order to mask it. " +
	"belay status shows it to those who may read the pod's log.)"

// Withhold is a copy of some stored logs in which the restricted ones only say that they are.
func Withhold(stored []release.Log) []release.Log {
	logs := slices.Clone(stored)
	for i, log := range logs {
		if log.Restricted != nil {
			logs[i].Restricted = &release.Restriction{
				Namespace: log.Restricted.Namespace, Pod: log.Restricted.Pod, Withheld: log.Text,
			}
			logs[i].Text = withheld
		}
	}
	return logs
}

// Reveal puts the withheld logs of a status back, for a reader who may read them from their pods.
func Reveal(status *release.Status, mayRead func(namespace, pod string) bool) {
	lists := [][]release.Log{status.Logs, status.HookLogs}
	for _, hold := range status.Holds {
		lists = append(lists, hold.Logs)
	}
	for _, logs := range lists {
		for i, log := range logs {
			if r := log.Restricted; r != nil && r.Withheld != "" && mayRead(r.Namespace, r.Pod) {
				logs[i].Text = r.Withheld
			}
		}
	}
}
