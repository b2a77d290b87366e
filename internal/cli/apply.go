package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/belay/belay/internal/cli/view"
	"github.com/belay/belay/internal/util/logs"
	"github.com/belay/belay/internal/util/parallel"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
	"github.com/belay/belay/starter"
)

const applyHelp = `Deploy the BelayReleases in some files or folders, with your own credentials and no controller.
A release is deployed when its dependencies are ready, and is skipped if it has not changed. If a release
pauses, those that depend on it wait and the others finish. Run the same command again to continue.

A folder is read recursively. Charts and other kinds are ignored, and a kustomization is built.
The PATH - means standard input. Removing a release from the files does not uninstall it.`

// setFlags are those of the commands that deploy a set.
type setFlags struct {
	spec                  release.SetSpec
	hideNotes             bool
	rerunHooks, keepHooks bool
	// isAnswer is set for approve and abort.
	isAnswer bool
}

// defineAccess defines what both apply and approve need in order to read the files' charts.
func (s *setFlags) defineAccess(f *pflag.FlagSet) {
	usage := fmt.Sprintf("the `number` of releases to work on at once (default %d)", release.DefaultConcurrency)
	f.Func("concurrency", usage, func(value string) (err error) {
		if s.spec.Concurrency, err = strconv.Atoi(value); err != nil || s.spec.Concurrency < 1 {
			return errors.New("give a whole number of 1 or more")
		}
		return nil
	})
	f.BoolVar(&s.spec.Fetch.DependencyUpdate, "dependency-update", false, "fetch a chart folder's missing dependencies")
}

func (s *setFlags) define(f *pflag.FlagSet) {
	spec := &s.spec
	s.defineAccess(f)
	limitFlags(f, &spec.Limits)
	onTimeoutFlag(f, &spec.ContinueOnTimeout)
	f.BoolVar(&spec.RequireApproval, "require-approval", false,
		"change nothing, and keep the plan until someone approves it with belay approve --file")
	f.BoolVar(&spec.CreateNamespace, "create-namespace", false, "create each release's namespace if it is missing")
	f.StringSliceVar(&spec.Redeploy, "redeploy", nil,
		"deploy the release of this `name` again after an abort or a rollback; if it is unchanged, "+
			"its hooks do not run")
	f.BoolVar(&s.rerunHooks, "rerun-hooks", false, "if the file changes hooks that a paused run has finished, "+
		"run them again")
	f.BoolVar(&s.keepHooks, "keep-hooks", false, "if the file changes hooks that a paused run has finished, "+
		"do not run them again")
	f.BoolVar(&spec.Supersede, "supersede", false,
		"deploy without the approval that an earlier plan asked for, unless the file or the policy requires it; "+
			"also replace another command's run that is on hold or whose Belay process has died, "+
			"or a pending Helm operation")
	waitFlag(f, &spec.LockTimeout, "lock-timeout", "if another run of the release is running, "+
		"wait for it for this `duration`")
	waitFlag(f, &spec.DecisionTimeout, "decision-timeout",
		"when a run goes on hold, wait for a decision for this `duration`")
	f.Bool("skip-unchanged", true, "an unchanged release is always skipped, unless --redeploy names it")
	f.StringVar(&spec.Description, "description", "", "the description of each new revision")
	f.BoolVar(&spec.NoLogs, "no-logs", false, "do not show the logs of hooks while they run")
	f.BoolVar(&s.hideNotes, "hide-notes", false, "do not show the charts' notes")
	notifyFlags(f, &spec.Notify)
	refuse(f, "detach", noDetach)
	for _, name := range []string{"atomic", "rollback-on-failure"} {
		refuse(f, name, noRollback)
	}
}

const noDetach = "the command itself starts each release when its dependencies are ready. If you stop it, " +
	"run it again to continue"

// complete adds what no flag sets directly.
func (s *setFlags) complete(a *app, paths []string) error {
	s.spec.Paths, s.spec.Namespace, s.spec.CIURL = paths, a.namespace, jobURL()
	s.spec.Fetch = (&sourceFlags{Source: release.Source{Fetch: s.spec.Fetch}}).resolve("", a.helm).Fetch
	var err error
	s.spec.Hooks, err = hookChoice(s.rerunHooks, s.keepHooks)
	return err
}

func (a *app) apply() *cobra.Command {
	var flags setFlags
	var isDryRun dryRun
	var detailed bool
	command := &cobra.Command{
		Use:   "apply PATH...",
		Short: "Deploy several dependent releases from their files, with one plan",
		Long:  applyHelp,
		Args:  argsBetween(1, math.MaxInt),
		RunE: a.withClient(func(ctx context.Context, client *starter.Client, paths []string) error {
			if err := flags.complete(a, paths); err != nil {
				return err
			}
			switch {
			case isDryRun.isOn():
				return a.showSetPlan(ctx, client, flags.spec, detailed)
			case detailed:
				return errors.New("--detailed-exitcode needs --dry-run")
			}
			return a.followSet(ctx, client, flags, func(each func(release.SetStatus)) (release.SetStatus, error) {
				return client.Apply(ctx, flags.spec, each)
			})
		}),
	}
	f := command.Flags()
	flags.define(f)
	f.Var(&isDryRun, "dry-run", "show one plan for all the releases, and change nothing")
	f.Lookup("dry-run").NoOptDefVal = "server"
	f.BoolVar(&detailed, "detailed-exitcode", false,
		"with --dry-run, exit 2 if any release is not deployed as its file says")
	a.outputFlag(f)
	allowFormat(f, formatMarkdown)
	return command
}

func (a *app) showSetPlan(ctx context.Context, client *starter.Client, spec release.SetSpec, detailed bool) error {
	plan, err := client.PlanApply(ctx, spec)
	if len(plan.Releases) == 0 {
		return a.reportUnread(err)
	}
	if err := cmp.Or(printDocument(a, plan, view.Screen.SetPlan, view.Markdown.Set), err); err != nil {
		return err
	}
	if detailed && plan.Phase != release.Unchanged {
		return exitChanges
	}
	return nil
}

// reportUnread is for files that have not come to a plan. A pull request's comment must say so too.
func (a *app) reportUnread(err error) error {
	if a.output == formatMarkdown && err != nil {
		view.Markdown{Writer: asText(os.Stdout)}.Failure("The releases could not be planned.", err.Error())
	}
	return err
}

// followSet shows a set until each release is deployed or waits for a person, and returns its exit code.
func (a *app) followSet(
	ctx context.Context,
	client *starter.Client,
	flags setFlags,
	deploy func(each func(release.SetStatus)) (release.SetStatus, error),
) error {
	next := a.setCommands(flags)
	progress := view.NewSetProgress(a.screen(os.Stderr), flags.spec.NoLogs)
	status, err := deploy(func(status release.SetStatus) {
		if !status.Phase.Held() {
			progress.Show(status)
			return
		}
		progress.Clear()
		fmt.Fprintln(os.Stderr)
		a.screen(os.Stderr).Set(status, next)
		fmt.Fprintf(os.Stderr, "\nWaiting up to %s for a decision, which can be made on any machine.\n",
			time.Duration(flags.spec.DecisionTimeout))
	})
	progress.Clear()
	if len(status.Releases) == 0 {
		return a.reportUnread(err)
	}
	if stop, signalled := receivedSignal(ctx); signalled && err != nil {
		if stop.byPerson() {
			fmt.Fprintf(os.Stderr, "\nDetached. The runs that have started continue, but no others will start. "+
				"To continue: %s\n",
				next.Apply)
			return exitRefused
		}
		err = pauseMoving(ctx, client, &status, stop)
	}
	for _, one := range status.Releases {
		if one.Status != nil {
			one.Status.Notes = a.notesToShow(*one.Status, flags.hideNotes)
		}
	}
	annotateSet(ctx, status, next)
	report := func(screen view.Screen, status release.SetStatus) {
		if _, isRefused := errors.AsType[*starter.RefusedError](err); !isRefused || progress.HasShown() {
			fmt.Fprintln(os.Stderr)
			screen.Set(status, next)
		}
	}
	return cmp.Or(printDocument(a, status, report, view.Markdown.Set), err, exitForSet(status))
}

// pauseMoving pauses the runs of a cancelled pipeline, and puts what has come of them into the status.
func pauseMoving(ctx context.Context, client *starter.Client, set *release.SetStatus, stop signalError) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), pauseBudget)
	defer cancel()
	err := parallel.Each(set.Releases, func(i int, one release.SetRelease) error {
		if !one.Phase.Moving() {
			return nil
		}
		status, err := pauseRun(ctx, client, one.Namespace, one.Release, stop)
		if err != nil {
			return fmt.Errorf("%s: %w", one.Release, err)
		}
		one.Phase, one.Cause, one.Plan, one.Status = status.Phase, status.Cause, nil, &status
		set.Releases[i] = one
		return nil
	})
	if slices.ContainsFunc(set.Releases, func(one release.SetRelease) bool { return one.Phase == release.Paused }) {
		set.Phase = release.Paused
	}
	if err == nil && !set.Phase.Held() {
		return stop
	}
	return err
}

// setCommands are those that continue with the same files.
func (a *app) setCommands(given setFlags) view.SetCommands {
	spec := given.spec
	var paths []string
	for _, path := range spec.Paths {
		paths = append(paths, text.ShellWord(path))
	}
	flags := a.connectionArgs()
	ofSet := " -n " + spec.Namespace + flags
	asAsked := ""
	if spec.RequireApproval || given.isAnswer {
		asAsked = " --require-approval"
	}
	return view.SetCommands{
		Apply:   a.program + " apply " + strings.Join(paths, " ") + asAsked + ofSet,
		Approve: a.program + " approve --file " + strings.Join(paths, " --file ") + ofSet,
		Flags:   flags,
	}
}

// decideOnSet approves or aborts the plan of the files that --file names.
func (a *app) decideOnSet(
	ctx context.Context, client *starter.Client, d *decisionFlags, options followOptions,
) error {
	flags := d.set
	flags.isAnswer = true
	if err := flags.complete(a, flags.spec.Paths); err != nil {
		return err
	}
	if options.detach {
		return refusedFlagError{name: "detach", why: noDetach}
	}
	if d.action == release.ActionAbort {
		status, err := client.AbortSet(ctx, flags.spec, d.answer)
		if err != nil {
			return err
		}
		return printResult(a, status, func(screen view.Screen) { screen.Set(status, a.setCommands(flags)) })
	}
	flags.spec.Limits, flags.spec.NoLogs = d.answer.Limits, options.noLogs
	flags.spec.DecisionTimeout = options.decisionTimeout
	return a.followSet(ctx, client, flags, func(each func(release.SetStatus)) (release.SetStatus, error) {
		return client.ApproveSet(ctx, flags.spec, d.answer, each)
	})
}

// answerProposed follows a refused approval or abort, which may be for a release that has no run yet since it is a part
// of a set's plan. That can be aborted alone, and is approved with its files.
func (a *app) answerProposed(
	ctx context.Context, client *starter.Client, d *decisionFlags, name string, refusal error,
) error {
	if d.action == release.ActionApprove {
		return a.pointToSet(ctx, client, name, refusal)
	}
	wasProposed, err := client.AbortProposed(ctx, a.namespace, name, d.answer)
	if !wasProposed {
		return refusal
	}
	if err == nil {
		fmt.Fprintf(os.Stderr, "The plan for %s was rejected. Nothing was changed.\n", name)
	}
	return err
}

// pointToSet adds to an error that the release awaits approval as a part of a set's plan, if it does.
func (a *app) pointToSet(ctx context.Context, client *starter.Client, name string, refusal error) error {
	proposed, err := client.Proposed(ctx, a.namespace)
	logs.Dropped(ctx, "looking for a plan that awaits approval", err)
	for _, row := range proposed {
		if row.Release == name {
			return fmt.Errorf("%w; %s", refusal, text.Clean(row.Attention))
		}
	}
	return refusal
}
