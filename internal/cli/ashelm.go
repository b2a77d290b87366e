package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"helm.sh/helm/v4/pkg/cli/output"

	"github.com/belay/belay/internal/cli/helm"
	"github.com/belay/belay/internal/plan/source"
	"github.com/belay/belay/internal/store/record"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
	"github.com/belay/belay/starter"
)

// ownFlags are the flags of a run that Helm does not have. Under its name, each can be given by a variable.
var ownFlags = []string{
	"checks", "decision-timeout", "detach", "grace", "hold", "lock-timeout", "max-attempts", "no-logs",
	"no-preflight", "notify-format", "notify-url", "on-timeout", "prune-first", "readiness", "reason", "replace-object",
	"require-approval", "settle", "skip-unchanged", "soak", "supersede", "task-queue", "temporal-address",
	"temporal-namespace", "temporal-profile", "test", "yes",
}

func variableFor(flag string) string {
	return "BELAY_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

func mainAsHelm(embedded *Engine, program string, args []string) int {
	command, rest, err := Command(nil).Find(args)
	if err != nil || !slices.Contains(helm.RunCommands, command.Name()) {
		return runHelm(args, false)
	}
	if changesNothing(command, rest) {
		line, err := parseHelm(args, false)
		if err != nil {
			return conclude(context.Background(), err)
		}
		return line.Ignoring(ownFlags, command.Flags()).Run()
	}
	a := newApp(embedded, program)
	a.asHelm = true
	return execute(a.root(), args)
}

// changesNothing reports whether the arguments ask for help or for a dry run. It sets no other flag, since some read a
// file, which may be a pipe.
func changesNothing(command *cobra.Command, args []string) bool {
	command.InitDefaultHelpFlag()
	f := command.Flags()
	f.AddFlagSet(command.InheritedFlags())
	err := f.ParseAll(args, func(flag *pflag.Flag, value string) error {
		if flag.Name != "help" && flag.Name != "dry-run" {
			return nil
		}
		return flag.Value.Set(value)
	})
	wantsHelp, _ := f.GetBool("help") // it is a bool
	return wantsHelp || err == nil && dryRun(f.Lookup("dry-run").Value.String()).isOn()
}

// belayBesideHelm is how to call Belay's own commands, for someone who has called it as Helm.
func belayBesideHelm() string {
	if _, err := exec.LookPath("belay"); err == nil {
		return "belay"
	}
	if !calledAsHelm() {
		return text.ShellWord(os.Args[0])
	}
	return text.ShellWord(os.Args[0]) + " belay"
}

// takeHelmsDefaults sets the flags that were not given: from their variables, or else as Helm has them.
func takeHelmsDefaults(f *pflag.FlagSet) error {
	for _, name := range append([]string{"wait"}, ownFlags...) {
		value := os.Getenv(variableFor(name))
		if value == "" || f.Lookup(name) == nil || f.Changed(name) {
			continue
		}
		if err := f.Set(name, value); err != nil {
			if f.Lookup(name).Value.Type() == "bool" {
				return fmt.Errorf("%s must be true or false", variableFor(name))
			}
			return fmt.Errorf("%s: %w", variableFor(name), errors.Unwrap(err))
		}
	}
	if f.Lookup("yes") != nil && !f.Changed("yes") { // Helm asks nothing
		return f.Set("yes", "true")
	}
	return nil
}

// adaptToHelm gives a run what Helm means by the flags that were left out.
func (a *app) adaptToHelm(r *runFlags) error {
	spec := &r.spec
	if !r.waitGiven {
		spec.WaitForHooksOnly = !spec.Test && spec.Soak == 0 && len(spec.Readiness) == 0
	}
	if spec.Ref != "" && source.IsYAML(spec.Source) {
		return fmt.Errorf(
			"%s is not a chart, since it has no Chart.yaml; `%s install` takes Kustomize and plain YAML too",
			spec.Ref,
			a.program,
		)
	}
	return nil
}

// previousRevision is what a rollback with no revision goes to in Helm.
func (a *app) previousRevision(name string) (int, error) {
	records, err := helm.RecordsIn(a.config, a.namespace)
	if err != nil {
		return 0, err
	}
	last, err := records.Last(name)
	switch {
	case err != nil || last == nil: // the run says that there is no such release
		return 0, err
	case last.Version == 1:
		return 0, fmt.Errorf("%s has no revision before its first", name)
	default:
		return last.Version - 1, nil
	}
}

// startAsHelm is startAndFollow, with Helm's words on standard output.
func (a *app) startAsHelm(ctx context.Context, client *starter.Client, r *runFlags) error {
	if err := a.adaptToHelm(r); err != nil {
		return err
	}
	spec := r.spec
	records, err := helm.RecordsIn(a.config, a.namespace)
	if err != nil {
		return err
	}
	out := helm.Output{
		Writer: os.Stdout, Format: output.Format(a.helmFormat), Debug: a.debug, HideNotes: r.follow.hideNotes,
		Operation: spec.Operation, Name: spec.Release,
	}
	out.Before, err = records.Last(spec.Release)
	if err != nil {
		return err
	}
	if spec.KeepHistory && out.Before != nil && out.Before.Info.Status == record.Uninstalled {
		return fmt.Errorf("the release named %q is already deleted", spec.Release)
	}
	out.Begin()

	var status release.Status
	options := r.follow
	options.hideNotes = true
	options.onResult = func(last release.Status) { status = last }
	err = a.startAndFollow(ctx, client, spec, options)
	wasGone := r.ignoreMissing && errors.Is(err, starter.ErrNotFound)
	switch {
	case status.Phase != release.Succeeded && !wasGone:
		return err
	case spec.Operation == release.Uninstall:
		out.Uninstalled()
		return err
	case spec.Operation == release.Rollback:
		out.RolledBack()
		return err
	}
	content, readErr := records.Get(spec.Release, status.Revision)
	if readErr != nil {
		return fmt.Errorf("%s is deployed, but: %w", spec.Release, readErr)
	}
	return cmp.Or(out.Deployed(content), err)
}
