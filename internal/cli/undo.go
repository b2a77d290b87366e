package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/cli/view"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
	"github.com/belay/belay/starter"
)

func (a *app) rollback() *cobra.Command {
	r := &runFlags{spec: release.Spec{Operation: release.Rollback}}
	var yes bool
	command := &cobra.Command{
		Use: "rollback NAME [REVISION]", Short: "Go back to the last revision that succeeded, or to a given one",
		Long: "End a held run, if there is one, and start a run to an earlier revision. It first lists what that cannot undo, and asks.",
		Args: takes(1, 2), ValidArgsFunction: a.completeRelease,
		RunE: a.withClient(func(ctx context.Context, client *starter.Client, args []string) (err error) {
			if r.spec.Release, r.spec.Namespace = args[0], a.namespace; len(args) == 2 {
				if r.spec.Revision, err = strconv.Atoi(args[1]); err != nil {
					return fmt.Errorf("%q is not a revision; belay history lists them", args[1])
				}
			}
			if !r.dryRun {
				if err := a.confirmRollback(ctx, client, r.spec, yes); err != nil {
					return err
				}
			}
			return a.start(ctx, client, r)
		}),
	}
	f := command.Flags()
	r.common(a, f)
	r.applying(f)
	f.BoolVarP(&yes, "yes", "y", false, "do not ask")
	f.StringVar(&r.spec.Reason, "reason", "", "why, for the record")
	return command
}

// confirmRollback says what a rollback cannot undo, and asks.
func (a *app) confirmRollback(ctx context.Context, client *starter.Client, spec release.Spec, yes bool) error {
	status, err := client.Status(ctx, spec.Namespace, spec.Release)
	if err != nil {
		return err
	}
	if ran := view.HooksThatRan(status); len(ran) > 0 {
		fmt.Fprintf(os.Stderr, "These hooks ran for revision %d, and a rollback does not undo them: %s\n", status.Revision, text.Clean(text.List(ran, 20)))
	}
	if plan, err := client.Plan(ctx, spec); err == nil { // the run itself reports what is wrong
		var workloads []string
		for _, change := range plan.Changes {
			if kind, _, _ := strings.Cut(change.Object, "/"); change.Action != release.Create && strings.Contains(" Deployment StatefulSet DaemonSet ReplicaSet Job CronJob Pod ", " "+kind+" ") {
				workloads = append(workloads, change.Object)
			}
		}
		if len(workloads) > 0 {
			fmt.Fprintf(os.Stderr, "These workloads are at a newer version. Any of their pods that started may have changed data: %s\n", text.Clean(text.List(workloads, 20)))
		}
	}
	return a.confirm(ctx, "Roll "+spec.Release+" back?", yes)
}

func (a *app) uninstall() *cobra.Command {
	r := &runFlags{spec: release.Spec{Operation: release.Uninstall}}
	var ignoreMissing bool
	command := &cobra.Command{
		Use: "uninstall NAME...", Aliases: []string{"delete", "del", "un"}, Short: "Uninstall releases",
		Long: "Uninstall releases. The run holds for approval before it deletes a claim, a Namespace or a CRD, unless --yes is given.",
		Args: takes(1, 1000), ValidArgsFunction: a.completeRelease,
		RunE: a.withClient(func(ctx context.Context, client *starter.Client, args []string) error {
			for _, name := range args {
				r.spec.Release, r.spec.Namespace = name, a.namespace
				if err := a.start(ctx, client, r); err != nil && (!ignoreMissing || !errors.Is(err, starter.ErrNotFound)) {
					return err
				}
			}
			return nil
		}),
	}
	f := command.Flags()
	r.common(a, f)
	f.BoolVarP(&r.spec.ApproveDeletions, "yes", "y", false, "delete the release's claims, Namespaces and CRDs without asking")
	f.BoolVar(&r.spec.KeepHistory, "keep-history", false, "keep the release's records")
	f.BoolVar(&ignoreMissing, "ignore-not-found", false, "succeed if there is no such release")
	f.StringVar(&r.spec.Cascade, "cascade", "background", "how dependents are deleted: background, foreground or orphan")
	f.StringVar(&r.spec.Reason, "reason", "", "why, for the record")
	return command
}
