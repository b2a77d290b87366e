package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/belay/belay/release"
	"github.com/belay/belay/starter"
)

func (a *app) uninstall() *cobra.Command {
	r := &runFlags{spec: release.Spec{Operation: release.Uninstall}}
	command := &cobra.Command{
		Use:     "uninstall NAME...",
		Aliases: []string{"delete", "del", "un"},
		Short:   "Uninstall releases",
		Long: "Uninstall releases. The run waits for approval before it deletes data, " +
			"such as a PersistentVolumeClaim, a Namespace or a CRD, unless --yes is given.",
		Args:              argsBetween(1, 1000),
		ValidArgsFunction: a.completeRelease,
		RunE: a.withClient(func(ctx context.Context, client *starter.Client, args []string) error {
			for _, name := range args {
				r.spec.Release = name
				r.spec.Namespace = a.namespace
				err := a.start(ctx, client, r)
				if r.ignoreMissing && errors.Is(err, starter.ErrNotFound) {
					continue
				}
				if err != nil {
					return err
				}
			}
			return nil
		}),
	}
	f := command.Flags()
	r.defineCommon(a, f)
	f.BoolVarP(&r.spec.ApproveDeletions, "yes", "y", false,
		"delete the release's data, such as PersistentVolumeClaims, Namespaces and CRDs, without asking")
	f.BoolVar(&r.spec.KeepHistory, "keep-history", false, "keep the release's history")
	f.BoolVar(&r.ignoreMissing, "ignore-not-found", false, "succeed if there is no such release")
	f.StringVar(&r.spec.Cascade, "cascade", "background",
		"how dependents are deleted: background, foreground or orphan")
	endedHoldFlag(f, &r.spec.Hold)
	return command
}
