package converge

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/release"
)

func TestActionFor(t *testing.T) {
	own := func(base string, phase release.Phase, fixes ...string) run.Report {
		return run.Report{Run: "run", File: base, Phase: phase, Fixes: fixes}
	}
	byPerson := own("old", release.Paused)
	byPerson.ErrorCode = run.CodePaused
	rollback := own("rollback", release.Paused)
	rollback.Operation = release.Rollback
	plain, fixed, had := Goal{Base: "new"}, Goal{Base: "new", Fixes: []string{"1"}}, Goal{Base: "new", HadBase: true}
	for name, row := range map[string]struct {
		goal Goal
		seen run.Report
		want Action
	}{
		"there is no release":              {plain, run.Report{}, Start},
		"it has an earlier base":           {plain, own("old", release.Succeeded), Start},
		"it has the input":                 {fixed, own("new", release.Succeeded, "1", "2"), Nothing},
		"it is paused with the input":      {plain, own("new", release.Paused), Nothing},
		"it is under way":                  {fixed, own("old", release.Retrying), Resume},
		"it is paused without the fix":     {fixed, own("new", release.Paused), FixInPlace},
		"it is deployed without the fix":   {fixed, own("new", release.Succeeded), Amend},
		"it is paused with an old base":    {plain, own("old", release.Paused), ReplaceInPlace},
		"a person has paused an old base":  {plain, byPerson, Start},
		"a rollback is paused":             {plain, rollback, Start},
		"someone else's run is paused":     {plain, own("", release.Paused), Start},
		"it is deployed, and wanted again": {Goal{Base: "new", Again: true}, own("new", release.Succeeded), Start},
		"it was refused":                   {had, own("new", release.Refused), Start},
		"a person has aborted it":          {had, own("new", release.Aborted), Nothing},
		"a person has rolled it back":      {had, own("", release.Succeeded), Nothing},
		"a person asks for it again":       {plain, own("new", release.Aborted), Start},
	} {
		require.Equal(t, row.want, row.goal.ActionFor(row.seen), name)
	}
}
