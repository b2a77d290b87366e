package cli

import (
	"cmp"
	"context"
	"errors"
	"os"
	"strconv"

	"github.com/belay/belay/internal/cli/view"
	"github.com/belay/belay/internal/plan/planner"
	"github.com/belay/belay/internal/plan/source"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/release"
	"github.com/belay/belay/starter"
)

// dryRun is the value of --dry-run.
type dryRun string

func (d dryRun) isOn() bool { return d != "" && d != "none" }

func (d *dryRun) String() string { return string(*d) }

func (d *dryRun) Type() string { return "func" }

func (d *dryRun) Set(value string) error {
	if isOn, err := strconv.ParseBool(value); err == nil && isOn {
		value = "server"
	} else if err == nil {
		value = "none"
	}
	*d = dryRun(value)
	return oneOf(value, "none", "client", "server")
}

// mayPlanOffline reports whether the command is a dry run that Helm would do with no cluster.
func (r *runFlags) mayPlanOffline() bool {
	return r.dryRun == "client" && r.spec.Operation == release.Install
}

// hasCluster reports whether there is one that answers.
func (a *app) hasCluster(ctx context.Context, name string) bool {
	client, err := starter.New(a.config)
	if err != nil {
		return a.config.Kubeconfig != "" || a.config.KubeContext != "" // then the command says what is wrong with those
	}
	defer client.Close()
	a.namespace = cmp.Or(a.namespace, client.Namespace())
	_, err = client.History(ctx, a.namespace, name)
	return !errors.Is(err, starter.ErrLostContact)
}

// showOfflinePlan shows what a first install would create.
func (a *app) showOfflinePlan(ctx context.Context, spec release.Spec) error {
	if err := spec.Validate(); err != nil {
		return err
	}
	loaded, err := source.Loader{Stdin: os.Stdin, Progress: a.config.Progress}.Load(ctx, spec.Source)
	if err != nil {
		return err
	}
	plan, err := planner.Offline(ctx, spec,
		&bundle.Input{Source: loaded, Values: spec.Values, Sensitive: spec.Sensitive})
	if err != nil {
		return err
	}
	return printDocument(a, plan, view.Screen.Plan, view.Markdown.Plan)
}
