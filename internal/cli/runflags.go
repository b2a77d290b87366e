package cli

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/belay/belay/internal/plan/source"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

const noRollback = "Belay never rolls back or deletes by itself, since a migration may already have run. " +
	"If you do want that: on exit 3, run `belay rollback NAME --yes`"

// runFlags are the flags of the commands that start a run.
type runFlags struct {
	spec   release.Spec
	source sourceFlags
	values source.ValueFlags
	follow followOptions

	dryRun                               dryRun
	hideSecret, waitGiven, ignoreMissing bool
}

// defineCommon defines what all four operations take.
func (r *runFlags) defineCommon(a *app, f *pflag.FlagSet) {
	options := &r.spec.Options
	limitFlags(f, &r.spec.Limits)
	const waitUsage = "`watcher` waits for readiness, and is the default; hookOnly waits only for hooks"
	optionalValueFlag(f, "wait", "watcher", waitUsage, func(value string) error {
		r.waitGiven = true
		options.WaitForHooksOnly = value == "hookOnly" || value == "false"
		return oneOf(value, "watcher", "hookOnly", "legacy", "true", "false")
	})
	f.BoolVar(&options.RequireApproval, "require-approval", false,
		"wait for approval of the plan before changing anything")
	f.BoolVar(&options.NoHooks, "no-hooks", false, "run no hooks")
	noPreflightFlag(f, &options.NoPreflight)
	f.StringVar(&options.Description, "description", "", "the revision's description")
	f.StringVar(&r.spec.Reason, "reason", "", "the reason, which is recorded in the history")
	f.Var(&r.dryRun, "dry-run", "show the plan and change nothing; the `mode` is server, "+
		"or client for an install without a cluster")
	f.Lookup("dry-run").NoOptDefVal = "server"
	waitFlag(f, &r.spec.LockTimeout, "lock-timeout", "if another run of the release is running, "+
		"wait for it for this `duration`")
	notifyFlags(f, &options.Notify)
	r.follow.define(a, f)
}

// defineApply defines what the operations that apply objects take.
func (r *runFlags) defineApply(f *pflag.FlagSet) {
	options := &r.spec.Options
	onTimeoutFlag(f, &options.ContinueOnTimeout)
	repairFlags(f, &options.ForceConflicts, &options.ReplaceObjects)
	obstacleFlags(f, &options.TakeOwnership, &options.PruneFirst)
	verifyFlags(f, &options.Verification)
	f.IntVar(&options.HistoryMax, "history-max", run.DefaultHistoryMax, "how many revisions to keep; 0 keeps all")
	fromEnvironment(f, "history-max", "HELM_MAX_HISTORY")
	f.Bool("wait-for-jobs", true,
		"Jobs are always waited for; annotate one with belay.dev/wait: \"false\" to leave it out")
	const serverSideUsage = "true for server-side apply, false for Helm 3's merge, or `auto` (the default) to do as " +
		"the last revision did"
	f.Func("server-side", serverSideUsage, func(value string) error {
		options.ServerSide = nil
		if value != "auto" {
			options.ServerSide = new(value == "true")
		}
		return oneOf(value, "auto", "true", "false")
	})
	for _, name := range []string{"atomic", "rollback-on-failure", "cleanup-on-fail"} {
		refuse(f, name, noRollback)
	}
	for _, name := range []string{"force-replace", "force"} {
		refuse(f, name, "it would replace every object; "+
			"use --replace-object Kind/name for the one that needs it, or --force-conflicts")
	}
	refuse(f, "recreate-pods",
		"it deletes pods with no rollout; use `kubectl rollout restart`, or a checksum annotation in the chart")
}

// defineRender defines what install, upgrade and plan take.
func (r *runFlags) defineRender(f *pflag.FlagSet) {
	options := &r.spec.Options
	valueFlags(f, &r.values)
	r.source.define(f)
	f.BoolVar(&options.CreateNamespace, "create-namespace", false, "create the namespace if it is missing")
	f.BoolVar(&options.Supersede, "supersede", false,
		"replace a run that is on hold or whose Belay process has died, or a pending Helm operation, "+
			"with a new revision")
	f.BoolVar(&r.spec.SkipUnchanged, "skip-unchanged", false,
		"make no revision if neither objects nor hooks would change")
	skipCRDsFlag(f, &options.SkipCRDs)
	f.BoolVar(&options.SkipSchemaValidation, "skip-schema-validation", false,
		"do not check values against the chart's schema")
	f.BoolVar(&options.SubchartNotes, "render-subchart-notes", false, "show the notes of subcharts too")
	f.BoolVar(&options.EnableDNS, "enable-dns", false, "let templates look up host names")
	f.StringVar(&options.PostRenderer, "post-renderer", "", "a Helm post-renderer plugin, or a program")
	f.StringArrayVar(&options.PostRendererArgs, "post-renderer-args", nil, "an argument for the post-renderer")
	f.StringToStringVarP(&options.Labels, "labels", "l", nil, "labels for Helm's release Secret")
	f.BoolVar(&r.follow.hideNotes, "hide-notes", false, "do not show the chart's notes")
	f.BoolVar(&r.hideSecret, "hide-secret", false, "accepted for compatibility; a dry run always hides secrets")
	const unknownUsage = "only warn about unknown fields in Kustomize or plain YAML, as for a chart"
	f.BoolFunc("disable-openapi-validation", unknownUsage, func(value string) (err error) {
		options.AllowUnknownFields, err = strconv.ParseBool(value)
		return err
	})
}

// defineReuse defines the flags that say which values an upgrade starts from.
func (r *runFlags) defineReuse(f *pflag.FlagSet) {
	options := &r.spec.Options
	f.BoolVar(&options.ResetValues, "reset-values", false, "start from the chart's own values")
	f.BoolVar(&options.ReuseValues, "reuse-values", false,
		"start from the last revision's values, its chart's defaults included")
	f.BoolVar(&options.ResetThenReuseValues, "reset-then-reuse-values", false,
		"start from the chart's own values, with those given to the last revision on top")
}

func onTimeoutFlag(f *pflag.FlagSet, continues *bool) {
	f.Func("on-timeout", "what to do when a wait times out: `pause` (the default), "+
		"or continue and exit with code 5", func(value string) error {
		*continues = value == "continue"
		return oneOf(value, "pause", "continue")
	})
}

func notifyFlags(f *pflag.FlagSet, hook *release.Webhook) {
	f.Func("notify-url", "the `URL` of a webhook to notify when the run goes "+
		"on hold or ends", func(value string) error {
		if !text.IsHTTPURL(value) {
			return errors.New("give an http:// or https:// URL")
		}
		hook.URL = value
		return nil
	})
	f.Func("notify-format", "the format of notifications: `json` (the default), "+
		"slack or teams", func(value string) error {
		hook.Slack, hook.Teams = value == "slack", value == "teams"
		return oneOf(value, "json", "slack", "teams")
	})
	fromEnvironment(f, "notify-url", "BELAY_NOTIFY_URL")
	fromEnvironment(f, "notify-format", "BELAY_NOTIFY_FORMAT")
}

// limitFlags leave a limit nil unless it is given, so that a decision keeps the run's own.
func limitFlags(f *pflag.FlagSet, limits *release.Limits) {
	defaults := run.DefaultLimits()
	durationFlag(f, &limits.Timeout, "timeout", defaults.Timeout, "the `duration` that each step may take")
	zeroMeansDefault(f.Lookup("timeout"), defaults.Timeout)
	durationFlag(f, &limits.Grace, "grace", defaults.Grace,
		"retry a temporary failure for at least this `duration`")
	durationFlag(f, &limits.Settle, "settle", defaults.Settle,
		"the `duration` for which a container with no readiness probe must stay up")

	usage := fmt.Sprintf("the `number` of failures before a pause (default %d)", defaults.MaxAttempts)
	f.Func("max-attempts", usage, func(value string) error {
		parsed, err := strconv.Atoi(value)
		if err != nil {
			return errors.New("give a whole number")
		}
		limits.MaxAttempts = &parsed
		return nil
	})
}

func repairFlags(f *pflag.FlagSet, force *bool, replace *[]string) {
	f.BoolVar(force, "force-conflicts", false, "take over fields that something else has set")
	f.StringSliceVar(replace, "replace-object", nil, "delete and recreate this `Kind/name`")
}

func obstacleFlags(f *pflag.FlagSet, takeOwnership *bool, pruneFirst *[]string) {
	f.BoolVar(takeOwnership, "take-ownership", false, "adopt existing objects that belong to another "+
		"release, or to none")
	f.StringSliceVar(pruneFirst, "prune-first", nil, "prune this old `Kind/name` before the apply, not after the wait")
}

func noPreflightFlag(f *pflag.FlagSet, into *bool) {
	f.BoolVar(into, "no-preflight", false, "skip the dry run, for charts whose hooks remove an obstacle")
}

func skipCRDsFlag(f *pflag.FlagSet, into *bool) {
	f.BoolVar(into, "skip-crds", false, "do not apply the chart's crds/ folder")
}

// defineUpgrade defines what upgrade and plan take.
func (r *runFlags) defineUpgrade(a *app, command *cobra.Command, install *bool) {
	f := command.Flags()
	r.defineCommon(a, f)
	r.defineApply(f)
	r.defineRender(f)
	r.defineReuse(f)
	f.BoolVarP(install, "install", "i", *install, "install the release if it is missing")
}
