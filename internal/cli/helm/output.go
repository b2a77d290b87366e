package helm

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"helm.sh/helm/v4/pkg/chart/common/util"
	"helm.sh/helm/v4/pkg/cli/output"
	"helm.sh/helm/v4/pkg/kube"
	helm "helm.sh/helm/v4/pkg/release/v1"
	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"

	"github.com/belay/belay/internal/store/record"
	"github.com/belay/belay/release"
)

// Output prints what Helm prints of a run. Its library does not export that. The end-to-end tests compare the two.
type Output struct {
	io.Writer
	// Format is table, json or yaml.
	Format           output.Format
	Debug, HideNotes bool
	// Operation is as it was asked for, and so empty for upgrade --install.
	Operation release.Operation
	Name      string
	// Before is the release's latest record before the run, or nil.
	Before *record.Release
}

func (o Output) installs() bool {
	isGone := o.Before == nil || o.Before.Info.Status == record.Uninstalled
	return o.Operation == release.Install || o.Operation == "" && isGone
}

// Begin prints what comes before the run.
func (o Output) Begin() {
	if o.Operation == "" && o.installs() && o.Format == output.Table {
		fmt.Fprintf(o, "Release %q does not exist. Installing it now.\n", o.Name)
	}
}

// RolledBack prints the end of a rollback.
func (o Output) RolledBack() { fmt.Fprintln(o, "Rollback was a success! Happy Helming!") }

// Uninstalled prints the end of an uninstall.
func (o Output) Uninstalled() {
	if kept := keptBy(o.Before); len(kept) > 0 {
		fmt.Fprintf(o, "These resources were kept due to the resource policy:\n%s\n\n", strings.Join(kept, "\n"))
	}
	fmt.Fprintf(o, "release %q uninstalled\n", o.Name)
}

func keptBy(content *record.Release) (lines []string) {
	if content == nil || content.Info.Status == record.Uninstalled {
		return nil
	}
	files := releaseutil.SplitManifests(content.Manifest)
	_, sorted, _ := releaseutil.SortManifests(files, nil, releaseutil.UninstallOrder) // the run has read them
	for _, one := range sorted {
		metadata := one.Head.Metadata
		if metadata != nil &&
			strings.EqualFold(strings.TrimSpace(metadata.Annotations[kube.ResourcePolicyAnno]), kube.KeepPolicy) {
			lines = append(lines, fmt.Sprintf("[%s] %s", one.Head.Kind, metadata.Name))
		}
	}
	return lines
}

// Deployed prints the end of an install or an upgrade.
func (o Output) Deployed(content *record.Release) error {
	for _, hook := range content.Hooks {
		if len(hook.DeletePolicies) == 0 && !hook.LastRun.StartedAt.IsZero() { // Helm fills it in as it runs the hook
			hook.DeletePolicies = []helm.HookDeletePolicy{helm.HookBeforeHookCreation}
		}
	}
	switch o.Format {
	case output.JSON:
		return output.EncodeJSON(o, content)
	case output.YAML:
		return output.EncodeYAML(o, content)
	}
	if !o.installs() && (o.Before == nil || o.Before.Version != content.Version) {
		fmt.Fprintf(o, "Release %q has been upgraded. Happy Helming!\n", o.Name)
	}
	info := content.Info
	fmt.Fprintf(o, "NAME: %s\nLAST DEPLOYED: %s\nNAMESPACE: %s\nSTATUS: %s\nREVISION: %d\nDESCRIPTION: %s\n",
		content.Name, info.LastDeployed.Local().Format(time.ANSIC), content.Namespace, info.Status, content.Version,
		info.Description)
	o.tests(content.Hooks)
	if o.Debug {
		if err := o.inFull(content); err != nil {
			return err
		}
	}
	if info.Notes != "" && !o.HideNotes {
		fmt.Fprintf(o, "NOTES:\n%s\n", strings.TrimSpace(info.Notes))
	}
	return nil
}

func (o Output) tests(hooks []*helm.Hook) {
	tests := slices.DeleteFunc(slices.Clone(hooks),
		func(hook *helm.Hook) bool { return !slices.Contains(hook.Events, helm.HookTest) })
	if len(tests) == 0 {
		fmt.Fprintln(o, "TEST SUITE: None")
	}
	for _, test := range tests {
		if last := test.LastRun; !last.StartedAt.IsZero() {
			fmt.Fprintf(o, "TEST SUITE:     %s\nLast Started:   %s\nLast Completed: %s\nPhase:          %s\n",
				test.Name, last.StartedAt.Local().Format(time.ANSIC), last.CompletedAt.Local().Format(time.ANSIC),
				last.Phase)
		}
	}
}

// inFull is what --debug adds.
func (o Output) inFull(content *record.Release) error {
	computed, err := util.CoalesceValues(content.Chart, content.Config)
	if err != nil {
		return err
	}
	given := content.Config
	if given == nil {
		given = release.Values{}
	}
	fmt.Fprintln(o, "USER-SUPPLIED VALUES:")
	if err := output.EncodeYAML(o, given); err != nil {
		return err
	}
	fmt.Fprintln(o, "\nCOMPUTED VALUES:")
	if err := output.EncodeYAML(o, computed); err != nil {
		return err
	}
	fmt.Fprintln(o, "\nHOOKS:")
	for _, hook := range content.Hooks {
		fmt.Fprintf(o, "---\n# Source: %s\n%s\n", hook.Path, hook.Manifest)
	}
	fmt.Fprintf(o, "MANIFEST:\n%s\n", content.Manifest)
	return nil
}
