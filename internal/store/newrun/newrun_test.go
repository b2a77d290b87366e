package newrun

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/release"
)

func TestARollbackInheritsOnlyFromTheRunThatWasRolledBack(t *testing.T) {
	endedBy := func(action release.Action, phase release.Phase) *journal.Journal {
		return &journal.Journal{Notify: release.Webhook{URL: "hook"}, State: run.State{
			Phase:     phase,
			LastGood:  7,
			Limits:    run.Limits{Timeout: time.Hour},
			Decisions: []release.Decision{{Action: action, Reason: "no time"}},
		}}
	}
	for name, row := range map[string]struct {
		newest   *journal.Journal
		reason   string
		inherits bool
		recorded int
	}{
		"after its own decision": {endedBy(release.ActionRollback, release.Aborted), "no time", true, 0},
		"with another reason":    {endedBy(release.ActionRollback, release.Aborted), "other", true, 1},
		"after an abort":         {endedBy(release.ActionAbort, release.Aborted), "no time", false, 1},
		"after a success":        {endedBy(release.ActionRetry, release.Succeeded), "", false, 0},
		"after Helm":             {nil, "why not", false, 1},
	} {
		j := Request{Spec: release.Spec{Operation: release.Rollback, Reason: row.reason}}.draft(row.newest, time.Now())
		inherited := []bool{j.State.Target == 7, j.State.Limits.Timeout == time.Hour, j.Notify.URL == "hook"}
		require.Equal(t, []bool{row.inherits, row.inherits, row.inherits}, inherited, name)
		require.Len(t, j.State.Decisions, row.recorded, name)
	}
}
