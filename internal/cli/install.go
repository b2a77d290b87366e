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

const sourceHelp = `SOURCE is a chart (a folder, an archive, REPO/NAME, a URL or oci://), a Kustomize folder
or Git address, a YAML or JSON file or folder, or - for standard input.`

func (a *app) install() *cobra.Command {
	r := &runFlags{spec: release.Spec{Operation: release.Install}}
	var generate bool
	var template string
	command := &cobra.Command{
		Use:   "install NAME SOURCE",
		Short: "Install a release",
		Long:  "Install a release, and follow the run until it ends or goes on hold.\n\n" + sourceHelp,
		Args:  argsBetween(1, 2),
		RunE: func(command *cobra.Command, args []string) error {
			hasName := len(args) == 2
			makesName := generate || template != ""
			if hasName == makesName {
				return errors.New("give a NAME and a SOURCE, or only a SOURCE with --generate-name or --name-template")
			}
			if hasName {
				return a.deploy(command, r, args[0], args[1])
			}
			name, err := generateName(template, args[0])
			if err != nil {
				return err
			}
			return a.deploy(command, r, name, args[0])
		},
	}
	f := command.Flags()
	r.defineCommon(a, f)
	r.defineApply(f)
	r.defineRender(f)
	f.Lookup("server-side").NoOptDefVal = "true"
	f.BoolVarP(&generate, "generate-name", "g", false, "generate the release's name")
	f.StringVar(&template, "name-template", "", "generate the release's name from this template")
	f.BoolVar(&r.spec.ReuseName, "replace", false,
		"use the name of a release that failed, or was uninstalled and kept its history")
	return command
}

// generateName names a release as Helm does: by the template, or else by the source and the time.
func generateName(template, ref string) (string, error) {
	name, err := action.TemplateName(template)
	if err != nil {
		return "", fmt.Errorf("--name-template: %w", err)
	}
	if name != "" {
		return name, nil
	}
	base, _, _ := strings.Cut(path.Base(ref), ".")
	return fmt.Sprintf("%s-%d", cmp.Or(base, "chart"), time.Now().Unix()), nil
}

func (a *app) upgrade() *cobra.Command {
	r := &runFlags{}
	var install bool
	command := &cobra.Command{
		Use:               "upgrade NAME SOURCE",
		Short:             "Upgrade a release",
		Long:              "Upgrade a release, and follow the run until it ends or goes on hold.\n\n" + sourceHelp,
		Args:              argsBetween(2, 2),
		ValidArgsFunction: a.completeRelease,
		RunE: func(command *cobra.Command, args []string) error {
			if !install {
				r.spec.Operation = release.Upgrade
			}
			return a.deploy(command, r, args[0], args[1])
		},
	}
	r.defineUpgrade(a, command, &install)
	return command
}

func (a *app) plan() *cobra.Command {
	r := &runFlags{}
	install := true
	detailed := false
	command := &cobra.Command{
		Use:   "plan NAME SOURCE",
		Short: "Show what an install or upgrade would do",
		Long: "Show the steps, and a diff against the live objects by server-side dry run. " +
			"It writes nothing, and takes upgrade's flags.\n\n" + sourceHelp,
		Args:              argsBetween(2, 2),
		ValidArgsFunction: a.completeRelease,
		RunE: a.withClient(func(ctx context.Context, client *starter.Client, args []string) error {
			if !install {
				r.spec.Operation = release.Upgrade
			}
			if err := a.completeSpec(r, args[0], args[1]); err != nil {
				return err
			}
			changes, err := a.showPlan(ctx, client, r.spec)
			if err != nil {
				return err
			}
			if detailed && changes {
				return exitChanges
			}
			return nil
		}),
	}
	r.defineUpgrade(a, command, &install)
	command.Flags().BoolVar(&detailed, "detailed-exitcode", false, "exit 2 if any object or hook would change")
	allowFormat(command.Flags(), formatMarkdown)
	return command
}

// completeSpec adds to the spec what its flags cannot set directly: the name, the source and the merged values.
func (a *app) completeSpec(r *runFlags, name, ref string) error {
	if r.hideSecret && !r.dryRun.isOn() {
		return errors.New("--hide-secret needs --dry-run, as in Helm")
	}
	values, sensitive, err := source.Values(r.values, os.Stdin)
	if err != nil {
		return err
	}
	r.spec.Release = name
	r.spec.Namespace = a.namespace
	r.spec.Source = r.source.resolve(ref, a.helm)
	r.spec.Values = values
	r.spec.Sensitive = sensitive
	return nil
}

func (a *app) deploy(command *cobra.Command, r *runFlags, name, ref string) error {
	if r.mayPlanOffline() && !a.hasCluster(command.Context(), name) {
		a.namespace = cmp.Or(a.namespace, "default")
		if err := a.completeSpec(r, name, ref); err != nil {
			return err
		}
		return a.showOfflinePlan(command.Context(), r.spec)
	}
	start := func(ctx context.Context, client *starter.Client, _ []string) error {
		if err := a.completeSpec(r, name, ref); err != nil {
			return err
		}
		return a.start(ctx, client, r)
	}
	return a.withClient(start)(command, nil)
}

// showPlan also shows what there is of a plan that would be refused.
func (a *app) showPlan(ctx context.Context, client *starter.Client, spec release.Spec) (changes bool, err error) {
	plan, err := client.Plan(ctx, spec)
	hasMoreToSay := len(plan.Changes) > 0 || plan.Held != nil || a.output == formatMarkdown
	if err != nil && (plan.Refused == "" || !hasMoreToSay) {
		return false, err
	}
	return len(plan.Changes) > 0, cmp.Or(printDocument(a, plan, view.Screen.Plan, view.Markdown.Plan), err)
}

// start starts the run and follows it, or for a dry run shows its plan.
func (a *app) start(ctx context.Context, client *starter.Client, r *runFlags) error {
	r.spec.NoLogs = r.follow.noLogs
	r.spec.CIURL = jobURL()
	switch {
	case r.dryRun.isOn():
		r.spec.CreateNamespace = true // Helm's dry run needs none. The plan notes one that is missing.
		_, err := a.showPlan(ctx, client, r.spec)
		return err
	case a.asHelm:
		return a.startAsHelm(ctx, client, r)
	default:
		return a.startAndFollow(ctx, client, r.spec, r.follow)
	}
}

func (a *app) startAndFollow(
	ctx context.Context, client *starter.Client, spec release.Spec, options followOptions,
) error {
	started, err := client.Start(ctx, spec)
	open, isOpen := errors.AsType[*starter.OpenRunError](err)
	switch {
	case isOpen && open.Status.Phase.Held():
		fmt.Fprint(os.Stderr, "Nothing was started, because an earlier run is on hold. This is its status:\n\n")
		if err := a.report(open.Status); err != nil {
			return err
		}
		return err
	case isOpen:
		return errors.New(run.ExplainOpenRun(open.Status, a.program, a.connectionArgs()))
	case err != nil:
		return err
	}
	return a.follow(ctx, client, started, spec.Release, options)
}
