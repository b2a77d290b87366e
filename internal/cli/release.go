package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"helm.sh/helm/v4/pkg/action"

	"github.com/belay/belay/internal/cli/view"
	"github.com/belay/belay/internal/plan/source"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/release"
	"github.com/belay/belay/starter"
)

const sources = `SOURCE is a chart (a folder, an archive, REPO/NAME, a URL or oci://), a Kustomize folder,
a YAML or JSON file or folder, or - for standard input.`

func (a *app) install() *cobra.Command {
	r := &runFlags{spec: release.Spec{Operation: release.Install}}
	var generate bool
	var template string
	command := &cobra.Command{
		Use: "install NAME SOURCE", Short: "Install a release", Long: "Install a release, and follow the run until it ends or holds.\n\n" + sources, Args: takes(1, 2),
		RunE: a.withClient(func(ctx context.Context, client *starter.Client, args []string) error {
			if (len(args) == 2) == (generate || template != "") {
				return errors.New("give a NAME and a SOURCE, or only a SOURCE with --generate-name or --name-template")
			} else if len(args) == 1 {
				name, err := action.TemplateName(template)
				if err != nil {
					return fmt.Errorf("--name-template: %w", err)
				}
				base, _, _ := strings.Cut(path.Base(args[0]), ".")
				args = []string{cmp.Or(name, fmt.Sprintf("%s-%d", cmp.Or(base, "chart"), time.Now().Unix())), args[0]}
			}
			return a.deploy(ctx, client, r, args)
		}),
	}
	f := command.Flags()
	r.common(a, f)
	r.applying(f)
	r.rendering(f)
	f.Lookup("server-side").NoOptDefVal = "true"
	f.BoolVarP(&generate, "generate-name", "g", false, "make the name up")
	f.StringVar(&template, "name-template", "", "make the name from this template")
	f.BoolVar(&r.spec.ReuseName, "replace", false, "use the name of a release that failed, or was uninstalled and kept its history")
	return command
}

func (a *app) upgrade() *cobra.Command {
	r := &runFlags{}
	var install bool
	command := &cobra.Command{
		Use: "upgrade NAME SOURCE", Short: "Upgrade a release", Long: "Upgrade a release, and follow the run until it ends or holds.\n\n" + sources,
		Args: takes(2, 2), ValidArgsFunction: a.completeRelease,
		RunE: a.withClient(func(ctx context.Context, client *starter.Client, args []string) error {
			if !install {
				r.spec.Operation = release.Upgrade
			}
			return a.deploy(ctx, client, r, args)
		}),
	}
	r.upgrading(a, command, &install)
	return command
}

func (r *runFlags) upgrading(a *app, command *cobra.Command, install *bool) {
	f := command.Flags()
	r.common(a, f)
	r.applying(f)
	r.rendering(f)
	r.reusing(f)
	f.BoolVarP(install, "install", "i", *install, "install the release if it is missing")
}

func (a *app) plan() *cobra.Command {
	r, install, detailed := &runFlags{}, true, false
	command := &cobra.Command{
		Use: "plan NAME SOURCE", Short: "Show what an install or upgrade would do",
		Long: "Show the steps, and a diff against the live objects by server-side dry run. It writes nothing, and takes upgrade's flags.\n\n" + sources,
		Args: takes(2, 2), ValidArgsFunction: a.completeRelease,
		RunE: a.withClient(func(ctx context.Context, client *starter.Client, args []string) error {
			if !install {
				r.spec.Operation = release.Upgrade
			}
			if err := a.complete(r, args); err != nil {
				return err
			}
			changes, err := a.showPlan(ctx, client, r.spec)
			if err == nil && detailed && changes {
				return exitChanges
			}
			return err
		}),
	}
	r.upgrading(a, command, &install)
	command.Flags().BoolVar(&detailed, "detailed-exitcode", false, "exit 2 if anything would change")
	return command
}

func (a *app) complete(r *runFlags, args []string) (err error) {
	if r.hideSecret && !r.dryRun {
		return errors.New("--hide-secret needs --dry-run, as in Helm")
	}
	r.spec.Release, r.spec.Namespace, r.spec.Source = args[0], a.namespace, r.source.resolve(args[1], a.helm)
	r.spec.Values, err = source.Values(r.values, os.Stdin)
	return err
}

func (a *app) deploy(ctx context.Context, client *starter.Client, r *runFlags, args []string) error {
	if err := a.complete(r, args); err != nil {
		return err
	}
	return a.start(ctx, client, r)
}

func (a *app) showPlan(ctx context.Context, client *starter.Client, spec release.Spec) (changes bool, err error) {
	plan, err := client.Plan(ctx, spec)
	if err != nil {
		return false, err
	}
	return len(plan.Changes) > 0, result(a, plan, func(screen view.Screen) { screen.Plan(plan) })
}

func (a *app) start(ctx context.Context, client *starter.Client, r *runFlags) error {
	if r.dryRun {
		_, err := a.showPlan(ctx, client, r.spec)
		return err
	}
	started, err := client.Start(ctx, r.spec)
	open, isOpen := errors.AsType[*starter.OpenRunError](err)
	switch {
	case isOpen && open.Status.Phase.Held():
		return cmp.Or(a.report(open.Status), err)
	case isOpen:
		return errors.New(run.ExplainOpenRun(open.Status, a.reach()))
	case err != nil:
		return err
	}
	return a.follow(ctx, client, started, r.spec.Release, r.follow)
}
