package view

import (
	"fmt"
	"io"
	"slices"
	"sort"
	"strings"

	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// longestComment is in bytes. GitHub refuses a comment of over 65,536 characters, and a job may add a line of its own.
const longestComment = 64_000

const wasShortened = "**This plan is shortened to fit a comment.** " +
	"The same command without `-o markdown` shows all of it.\n\n"

// cut says how much of each list of changes there is room for. A nil cut has room for all.
type cut struct{ mostChanges, longestDiff int }

func (c *cut) changes(all []release.Change) []release.Change {
	if c == nil {
		return all
	}
	// What destroys data comes first, so that it is the last to be left out.
	shown := slices.Clone(all)
	slices.SortStableFunc(shown, func(a, b release.Change) int { return rank(a) - rank(b) })
	shown = shown[:min(len(shown), c.mostChanges)]
	for i, change := range shown {
		if len(change.Diff) <= c.longestDiff {
			continue
		}
		kept := change.Diff[:strings.LastIndex(change.Diff[:c.longestDiff], "\n")+1]
		shown[i].Diff = ""
		if kept != "" {
			rest := strings.Count(change.Diff[len(kept):], "\n")
			shown[i].Diff = fmt.Sprintf("%s@@ and %s @@\n", kept, text.Count(rest, "further line"))
		}
	}
	return shown
}

func rank(change release.Change) int {
	switch {
	case change.NeedsApproval:
		return 0
	case change.Action == release.Delete || change.Action == release.Replace:
		return 1
	default:
		return 2
	}
}

// fitted writes a plan so that it fits a pull request's comment. It shortens the longest diffs first, then names fewer
// objects, and at the last cuts the end off.
func (m Markdown) fitted(write func(Markdown)) {
	written := func(c *cut) string {
		var document strings.Builder
		if c != nil {
			document.WriteString(wasShortened)
		}
		write(Markdown{Writer: &document, cut: c})
		return document.String()
	}
	// most is the greatest size at which the document fits, or -1.
	most := func(at func(size int) *cut) int {
		return sort.Search(longestComment, func(size int) bool { return len(written(at(size))) > longestComment }) - 1
	}
	withDiffs := func(size int) *cut { return &cut{mostChanges: longestComment, longestDiff: size} }
	withNames := func(size int) *cut { return &cut{mostChanges: size} }

	document := written(nil)
	if len(document) > longestComment {
		if size := most(withDiffs); size >= 0 {
			document = written(withDiffs(size))
		} else {
			document = written(withNames(max(most(withNames), 0)))
		}
	}
	if len(document) > longestComment {
		document = document[:strings.LastIndex(document[:longestComment], "\n")+1]
	}
	_, _ = io.WriteString(m, document) // a closed pipe has no reader to tell
}
