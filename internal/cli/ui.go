package cli

import (
	"context"
	"errors"
	"fmt"
	"html"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/pkg/browser"
	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/temporal/enginedir"
	"github.com/belay/belay/internal/util/logs"
	"github.com/belay/belay/starter"
)

func (a *app) ui() *cobra.Command {
	var printOnly bool
	command := &cobra.Command{
		Use:               "ui [NAME]",
		Short:             "Open Temporal's web UI, at a release's run or a fleet",
		Args:              argsBetween(0, 1),
		ValidArgsFunction: a.completeRelease,
		Long: "Print the address of the embedded engine's web UI, and on a terminal open it. " +
			"What is started or resumed there uses this command's credentials.",
		RunE: a.withClient(func(ctx context.Context, client *starter.Client, args []string) error {
			address, err := client.UI(ctx, a.namespace, optionalArg(args, 0))
			if errors.Is(err, starter.ErrNotFound) {
				address, err = a.fleetUI(ctx, args[0], err)
			}
			if err != nil {
				return err
			}
			showAddress(ctx, address, printOnly)
			return nil
		}),
	}
	command.Flags().BoolVar(&printOnly, "no-browser", false, "only print the address")
	return command
}

// fleetUI is for a name that no release has. If no fleet has it either, the error is the release's.
func (a *app) fleetUI(ctx context.Context, name string, noRelease error) (string, error) {
	fleets := starter.NewFleets(a.config, starter.FleetOptions{Namespace: a.namespace})
	defer fleets.Close()
	address, err := fleets.UI(ctx, name)
	if errors.Is(err, starter.ErrNoFleet) {
		return "", noRelease
	}
	return address, err
}

// showAddress prints it, and on a terminal opens it.
func showAddress(ctx context.Context, address string, printOnly bool) {
	fmt.Println(address)
	if printOnly || !isTerminal(os.Stdout) {
		return
	}
	if err := openPrivately(address); err != nil {
		logs.Dropped(ctx, "starting a browser", err)
		fmt.Fprintln(os.Stderr, "No browser could be started; open that address yourself.")
	}
}

// openPrivately goes by way of a private file, because other users can read a browser's command line, and the address
// holds the token.
func openPrivately(address string) error {
	const page = "open.html"
	dir, err := enginedir.Find("")
	if err != nil {
		return err
	}
	redirect := fmt.Appendf(nil, `<meta http-equiv="refresh" content="0;url=%s">`, html.EscapeString(address))
	if err := dir.Write(page, redirect); err != nil {
		return err
	}
	path := filepath.ToSlash(dir.Path(page))
	pageURL := url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(path, "/")} // a Windows path has no leading slash
	browser.Stdout = io.Discard
	browser.Stderr = io.Discard
	return browser.OpenURL(pageURL.String())
}
