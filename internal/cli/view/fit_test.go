package view

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/release"
)

func TestAPlanInMarkdownFitsAComment(t *testing.T) {
	planOf := func(objects, lines int) release.Plan {
		plan := release.Plan{Release: "shop", Operation: release.Upgrade}
		for i := range objects {
			plan.Changes = append(plan.Changes, release.Change{
				Object: fmt.Sprint("ConfigMap/c", i), Action: release.Update,
				Diff: strings.Repeat("+ größe: 1\n", lines),
			})
		}
		plan.Changes = append(plan.Changes,
			release.Change{Object: "Namespace/data", Action: release.Delete, NeedsApproval: true, Diff: "- small\n"})
		return plan
	}
	for name, c := range map[string]struct {
		plan release.Plan
		has  string
	}{
		"a long diff":  {planOf(1, 20_000), "- small"},
		"many diffs":   {planOf(300, 100), "ConfigMap/c299"},
		"many objects": {planOf(4000, 1), "no room here"},
	} {
		var alone, inSet strings.Builder
		Markdown{Writer: &alone}.Plan(c.plan)
		one := release.SetRelease{Release: "shop", Phase: release.Pending, Plan: &c.plan}
		Markdown{Writer: &inSet}.Set(release.SetStatus{Releases: []release.SetRelease{one, one}})
		for _, document := range []string{alone.String(), inSet.String()} {
			require.LessOrEqual(t, len(document), 65_536, name)
			require.Greater(t, len(document), 50_000, name)
			require.True(t, utf8.ValidString(document), name)
			require.Zero(t, strings.Count(document, "```")%2, name)
			for _, phrase := range []string{c.has, "is shortened", "delete Namespace/data"} {
				require.Contains(t, document, phrase, name)
			}
		}
	}
	var short strings.Builder
	Markdown{Writer: &short}.Plan(planOf(3, 3))
	require.NotContains(t, short.String(), "shortened")
}
