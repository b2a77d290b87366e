package cli

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/cli/view"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
	"github.com/belay/belay/starter"
)

func (a *app) diff() *cobra.Command {
	show := func(ctx context.Context, client *starter.Client, args []string) error {
		var revisions [2]int
		for i, given := range args[1:] {
			revision, err := strconv.Atoi(given)
			if err != nil || revision < 1 {
				return fmt.Errorf("%q is not a revision; belay history lists them, "+
					"and belay plan compares with a source", given)
			}
			revisions[i] = revision
		}
		diff, err := client.Diff(ctx, a.namespace, args[0], revisions[0], revisions[1])
		if err != nil {
			return err
		}
		return printDocument(a, diff, view.Screen.Diff, view.Markdown.Diff)
	}
	command := a.statusCommand("diff", "Show what a revision has changed", show)
	command.Use = "diff NAME [FROM [TO]]"
	command.Args = argsBetween(1, 3)
	command.Long = "Compare the objects and hooks of two stored revisions. TO defaults to the latest revision, " +
		"even if its run is on hold, and FROM defaults to the one before it."
	allowFormat(command.Flags(), formatMarkdown)
	return command
}

func (a *app) drift() *cobra.Command {
	var everywhere, correct bool
	show := func(ctx context.Context, client *starter.Client, args []string) error {
		if len(args) == 0 && correct {
			return errors.New("--correct needs the NAME of one release")
		}
		if len(args) == 0 {
			return a.driftOfAll(ctx, client, everywhere)
		}
		if everywhere {
			return errors.New("give a NAME or -A, not both")
		}
		compare := client.Drift
		if correct {
			compare = client.CorrectDrift
		}
		drift, err := compare(ctx, a.namespace, args[0])
		if err != nil {
			return err
		}
		return a.reportDrift([]release.Drift{drift})
	}
	command := a.statusCommand("drift", "Show how the live objects differ from the deployed revision", show)
	command.Use = "drift [NAME]"
	command.Args = argsBetween(0, 1)
	command.Long = "Show what has been added, changed or deleted since a release was deployed, and by whom. " +
		"With no NAME, check every release. The exit code is 2 if anything differs. " +
		"Nothing is changed without --correct."
	command.Flags().BoolVar(&correct, "correct", false,
		"restore the objects that have drifted, with no hook and no new revision, and show what is left")
	command.Flags().BoolVarP(&everywhere, "all-namespaces", "A", false, "look in every namespace")
	allowFormat(command.Flags(), formatMarkdown)
	return command
}

// driftOfAll continues past a release that cannot be read.
func (a *app) driftOfAll(ctx context.Context, client *starter.Client, everywhere bool) error {
	if everywhere {
		a.namespace = starter.AllNamespaces
	}
	lines, err := client.List(ctx, a.namespace)
	if err != nil {
		return err
	}
	drifts := []release.Drift{}
	for _, line := range lines {
		drift, err := client.Drift(ctx, line.Namespace, line.Release)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case errors.Is(err, starter.ErrNotFound): // its first install has no record yet
			continue
		case err != nil:
			drift = release.Drift{Release: line.Release, Namespace: line.Namespace, Revision: line.Revision}
			drift.Differences = []release.Difference{}
			drift.Unread = []string{text.Line(err.Error(), 500)}
		}
		drifts = append(drifts, drift)
	}
	return a.reportDrift(drifts)
}

// reportDrift exits 0 only if all was compared, and nothing differs.
func (a *app) reportDrift(drifts []release.Drift) error {
	if err := printDocument(a, drifts, view.Screen.Drift, view.Markdown.Drift); err != nil {
		return err
	}
	var exit error
	for _, drift := range drifts {
		if len(drift.Differences) > 0 {
			return exitChanges
		}
		if len(drift.Unread) > 0 {
			exit = errors.New("some objects could not be compared")
		}
	}
	return exit
}
