package cli

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/cli/view"
	"github.com/belay/belay/release"
	"github.com/belay/belay/starter"
)

// historyFlags say which part of the history to show.
type historyFlags struct {
	everywhere bool
	since      time.Duration
	most       int
}

func (a *app) history() *cobra.Command {
	var flags historyFlags
	show := func(ctx context.Context, client *starter.Client, args []string) error {
		if len(args) == 0 || flags.everywhere || flags.since > 0 || a.output == formatCSV {
			return a.showAudit(ctx, client, optionalArg(args, 0), flags)
		}
		history, err := client.WholeHistory(ctx, a.namespace, args[0])
		if len(history) == 0 {
			return err
		}
		history = latest(history, flags.most)
		return errors.Join(printResult(a, history, func(screen view.Screen) { screen.History(history) }), err)
	}
	command := a.statusCommand("history", "Show who has deployed, approved, fixed or removed what, when and why", show)
	command.Use = "history [NAME]"
	command.Args = argsBetween(0, 1)
	command.Aliases = []string{"hist"}
	command.Long = `With a NAME, list that release's revisions, pauses and decisions.

With no NAME, or with -A, --since or -o csv, list one entry for each thing that was done, oldest first.

Where the cluster's policy keeps an audit trail, both reach back past --history-max and past an uninstall.`
	f := command.Flags()
	f.BoolVarP(&flags.everywhere, "all-namespaces", "A", false, "look in every namespace")
	f.Func("since", "show only what was done within this `duration`, such as 24h or 30d", func(value string) error {
		var since release.Duration
		err := since.UnmarshalText([]byte(value))
		if flags.since = time.Duration(since); err != nil || since <= 0 {
			return errors.New("give a duration above zero, such as 90m, 24h or 30d")
		}
		return nil
	})
	f.IntVar(&flags.most, "max", 0, "show only this many of the latest revisions or entries")
	allowFormat(f, formatCSV)
	return command
}

func latest[T any](all []T, most int) []T {
	if most <= 0 {
		return all
	}
	return all[max(0, len(all)-most):]
}

// showAudit prints what could be read before it fails for what could not.
func (a *app) showAudit(ctx context.Context, client *starter.Client, name string, flags historyFlags) error {
	query := release.AuditQuery{Namespace: a.namespace, Release: name}
	if flags.everywhere {
		query.Namespace = starter.AllNamespaces
	}
	if flags.since > 0 {
		query.Since = time.Now().Add(-flags.since)
	}
	entries, err := client.Audit(ctx, query)
	if len(entries) == 0 && err == nil && name != "" && !flags.everywhere { // the name may be misspelt
		_, err = client.WholeHistory(ctx, a.namespace, name)
	}
	if len(entries) == 0 && err != nil {
		return err
	}
	entries = latest(entries, flags.most)
	if a.output == formatCSV {
		return errors.Join(view.AuditCSV(asText(os.Stdout), entries), err)
	}
	return errors.Join(printResult(a, entries, func(screen view.Screen) { screen.Audit(entries) }), err)
}
