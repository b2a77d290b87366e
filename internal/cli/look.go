package cli

import (
	"context"
	"fmt"
	"html"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pkg/browser"
	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/cli/view"
	"github.com/belay/belay/internal/temporal/enginedir"
	"github.com/belay/belay/release"
	"github.com/belay/belay/starter"
)

// reading is a command about one release, with -o.
func (a *app) reading(verb, short string, do func(context.Context, *starter.Client, string) error) *cobra.Command {
	command := &cobra.Command{
		Use: verb + " NAME", Short: short, Args: takes(1, 1), ValidArgsFunction: a.completeRelease,
		RunE: a.withClient(func(ctx context.Context, client *starter.Client, args []string) error {
			return do(ctx, client, args[0])
		}),
	}
	a.outputFlag(command.Flags())
	return command
}

func (a *app) status() *cobra.Command {
	return a.reading("status", "Show where a release stands, and why", func(ctx context.Context, client *starter.Client, name string) error {
		status, err := client.Status(ctx, a.namespace, name)
		if err != nil {
			return err
		}
		return result(a, status, func(screen view.Screen) { screen.Status(status, a.reach()) })
	})
}

func (a *app) watch() *cobra.Command {
	return a.reading("watch", "Follow a run until it ends or holds; with -o json, one event a line", func(ctx context.Context, client *starter.Client, name string) error {
		run, err := client.Watch(ctx, a.namespace, name)
		if err != nil {
			return err
		}
		return a.follow(ctx, client, run, name, following{onlooker: true})
	})
}

func (a *app) history() *cobra.Command {
	command := a.reading("history", "List a release's revisions and decisions", func(ctx context.Context, client *starter.Client, name string) error {
		history, err := client.History(ctx, a.namespace, name)
		if err != nil {
			return err
		}
		return result(a, history, func(screen view.Screen) { screen.History(history) })
	})
	command.Aliases = []string{"hist"}
	return command
}

func (a *app) list() *cobra.Command {
	var everywhere, held bool
	command := &cobra.Command{
		Use: "list", Aliases: []string{"ls"}, Short: "List releases", Args: takes(0, 0),
		RunE: a.withClient(func(ctx context.Context, client *starter.Client, _ []string) error {
			if everywhere {
				a.namespace = starter.AllNamespaces
			}
			lines, err := client.List(ctx, a.namespace)
			if err != nil {
				return err
			}
			lines = slices.DeleteFunc(lines, func(line release.Revision) bool { return held && !line.Phase.Held() })
			return result(a, lines, func(screen view.Screen) { screen.List(lines) })
		}),
	}
	command.Flags().BoolVarP(&everywhere, "all-namespaces", "A", false, "look in every namespace")
	command.Flags().BoolVar(&held, "held", false, "only those that wait for a person")
	a.outputFlag(command.Flags())
	return command
}

func (a *app) ui() *cobra.Command {
	var printOnly bool
	command := &cobra.Command{
		Use: "ui [NAME]", Short: "Open Temporal's web UI, at a release's run", Args: takes(0, 1), ValidArgsFunction: a.completeRelease,
		Long: "Print the address of the embedded engine's web UI, and on a terminal open it. What is started or resumed there uses this command's credentials.",
		RunE: a.withClient(func(ctx context.Context, client *starter.Client, args []string) error {
			address, err := client.UI(ctx, a.namespace, append(args, "")[0])
			if err != nil {
				return err
			}
			if fmt.Println(address); printOnly || !isTerminal(os.Stdout) {
				return nil
			}
			if openPrivately(address) != nil {
				fmt.Fprintln(os.Stderr, "No browser could be started; open that address yourself.")
			}
			return nil
		}),
	}
	command.Flags().BoolVar(&printOnly, "no-browser", false, "only print the address")
	return command
}

// openPrivately goes by way of a private file, because other users can read a browser's command line, and the address holds the token.
func openPrivately(address string) error {
	folder, err := enginedir.Find("")
	if err == nil {
		err = folder.Write("open.html", fmt.Appendf(nil, `<meta http-equiv="refresh" content="0;url=%s">`, html.EscapeString(address)))
	}
	if err != nil {
		return err
	}
	browser.Stdout, browser.Stderr = io.Discard, io.Discard
	page := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(folder.Path("open.html")), "/")}
	return browser.OpenURL(page.String())
}
