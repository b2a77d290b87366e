package cli

import (
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/cli/view"
	"github.com/belay/belay/internal/plan/clusterpolicy"
	"github.com/belay/belay/release"
	"github.com/belay/belay/starter"
)

// statusCommand makes a command that shows something of one release, with -o.
func (a *app) statusCommand(verb, short string, do clientCommand) *cobra.Command {
	command := &cobra.Command{
		Use:               verb + " NAME",
		Short:             short,
		Args:              argsBetween(1, 1),
		ValidArgsFunction: a.completeRelease,
		RunE:              a.withClient(do),
	}
	a.outputFlag(command.Flags())
	return command
}

func (a *app) status() *cobra.Command {
	var revision int
	show := func(ctx context.Context, client *starter.Client, args []string) error {
		status, err := statusAt(ctx, client, a.namespace, args[0], revision)
		if errors.Is(err, starter.ErrNotFound) {
			return a.pointToSet(ctx, client, args[0], err)
		}
		if err != nil {
			return err
		}
		forPeople := func(screen view.Screen, status release.Status) {
			if !a.config.ForCIJob { // anyone may read a job's log, as they may a document
				client.RevealLogs(ctx, &status)
			}
			status.Warnings = slices.DeleteFunc(status.Warnings, clusterpolicy.IsAboutRights) // its run has said that
			screen.Status(status, a.connectionArgs())
		}
		return printDocument(a, status, forPeople, view.Markdown.Status)
	}
	command := a.statusCommand("status", "Show the state of a release, and the cause of any pause", show)
	command.Flags().IntVar(&revision, "revision", 0, "show this revision, and not the latest")
	allowFormat(command.Flags(), formatMarkdown)
	return command
}

func statusAt(
	ctx context.Context, client *starter.Client, namespace, name string, revision int,
) (release.Status, error) {
	if revision == 0 {
		return client.Status(ctx, namespace, name)
	}
	return client.StatusAt(ctx, namespace, name, revision)
}

func (a *app) watch() *cobra.Command {
	options := followOptions{watchOnly: true}
	watch := func(ctx context.Context, client *starter.Client, args []string) error {
		run, err := client.Watch(ctx, a.namespace, args[0])
		if err != nil {
			return err
		}
		return a.follow(ctx, client, run, args[0], options)
	}
	command := a.statusCommand("watch", "Follow a run until it ends or goes on hold", watch)
	options.defineWatching(command.Flags())
	return command
}
