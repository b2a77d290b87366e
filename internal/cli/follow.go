package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/spf13/pflag"

	"github.com/belay/belay/internal/cli/view"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/util/logs"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
	"github.com/belay/belay/starter"
)

// followOptions say how a command follows its run.
type followOptions struct {
	detach    bool
	hideNotes bool
	noLogs    bool
	// decisionTimeout is how long to stay at a hold, for someone to answer it.
	decisionTimeout release.Duration
	// watchOnly is set for watch: stopping it leaves the run alone, and its output is a stream.
	watchOnly bool
	// onResult, if set, is told of the status that the command ends with.
	onResult func(release.Status)
}

func (o *followOptions) define(a *app, f *pflag.FlagSet) {
	f.BoolVar(&o.detach, "detach", false, "return as soon as the run has started")
	o.defineWatching(f)
	a.outputFlag(f)
}

func (o *followOptions) defineWatching(f *pflag.FlagSet) {
	f.BoolVar(&o.noLogs, "no-logs", false, "do not show the logs of hooks while they run")
	waitFlag(f, &o.decisionTimeout, "decision-timeout",
		"when the run goes on hold, wait for a decision for this `duration`")
}

// follow shows a run until it ends or holds, and returns its exit code. On a terminal, a hold offers its choices.
func (a *app) follow(
	ctx context.Context, client *starter.Client, run *starter.Run, name string, options followOptions,
) error {
	progress := &view.Progress{Screen: a.screen(os.Stderr), NoLogs: options.noLogs}
	show := progress.Show
	streaming := options.watchOnly && a.output != formatTable
	if streaming {
		show = a.eventPrinter()
	}
	canPrompt := !options.detach && !a.asHelm && a.output == formatTable && interactive()

	for {
		status, err := run.Follow(ctx, func(status release.Status) bool {
			show(status)
			return !options.detach || !underWay(status)
		})
		progress.Clear()
		if stop, signalled := receivedSignal(ctx); signalled && err != nil {
			return a.stopFollowing(ctx, client, name, stop, options)
		}
		if err != nil {
			return err
		}
		if status.Phase == release.Refused && !status.Skipped && !options.watchOnly {
			return a.reportRefusal(status)
		}

		if !options.watchOnly {
			status.Notes = a.notesToShow(status, options.hideNotes)
		}
		show(status)
		progress.Clear()
		if options.decisionTimeout > 0 && status.Phase.Held() && !options.detach {
			if a.awaitAnswer(ctx, run, status, time.Duration(options.decisionTimeout)) {
				continue
			}
			if a.output == formatTable { // the report is on screen
				annotateRun(ctx, status)
				return exitHeld
			}
		}
		if !streaming {
			if err := a.report(status); err != nil {
				return err
			}
		}
		annotateRun(ctx, status)
		if options.onResult != nil {
			options.onResult(status)
		}
		if !status.Phase.Held() || !canPrompt {
			return exitFor(status)
		}

		run, err = a.prompt(ctx, client, status)
		if err != nil {
			return err
		}
	}
}

// notesToShow are for whoever has deployed. A table has them as Helm prints them.
func (a *app) notesToShow(status release.Status, hide bool) string {
	switch {
	case hide:
		return ""
	case a.output == formatTable:
		return status.UnmaskedNotes
	default:
		return status.Notes
	}
}

// awaitAnswer shows a hold, and reports whether someone has answered it in time.
func (a *app) awaitAnswer(ctx context.Context, run *starter.Run, status release.Status, timeout time.Duration) bool {
	fmt.Fprintln(os.Stderr)
	a.screen(os.Stderr).Report(status, a.connectionArgs())
	fmt.Fprintf(os.Stderr, "\nWaiting up to %s for a decision, which can be made on any machine.\n", timeout)
	answered, err := run.AwaitAnswer(ctx, status.Hold.ID, timeout)
	switch {
	case answered:
	case err != nil:
		fmt.Fprintln(asText(os.Stderr), "The run stays on hold, and this command has stopped following it:",
			text.Line(cmp.Or(context.Cause(ctx), err).Error(), 500))
	default:
		fmt.Fprintf(os.Stderr, "Nobody has decided within %s, so the run stays on hold.\n", timeout)
	}
	return answered
}

// underWay reports whether the input has been accepted, or something other than the input is in the way.
func underWay(status release.Status) bool {
	prepared := func(step release.Step) bool { return step.ID == "prepare" && step.State == release.StepDone }
	return status.Phase == release.Retrying || slices.ContainsFunc(status.Steps, prepared)
}

func (a *app) report(status release.Status) error {
	return printResult(a, status, func(screen view.Screen) {
		fmt.Fprintln(os.Stderr)
		screen.Report(status, a.connectionArgs())
	})
}

// reportRefusal returns a refused run's causes as an error. That is all that people need; programs get the status too.
func (a *app) reportRefusal(status release.Status) error {
	if err := printResult(a, status, func(view.Screen) {}); err != nil {
		return err
	}
	causes := append([]release.Cause{*status.Cause}, status.OtherCauses...)
	return errors.New(trouble.Summarize(causes))
}

// stopFollowing ends a command that got a signal. A person's Ctrl-C only detaches; a cancelled pipeline pauses the run,
// since nobody is left to watch it.
func (a *app) stopFollowing(
	ctx context.Context, client *starter.Client, name string, stop signalError, options followOptions,
) error {
	if options.watchOnly || stop.byPerson() {
		fmt.Fprintf(os.Stderr, "\nDetached. The run continues. To follow it again: %s watch %s -n %s%s\n",
			a.program, name, a.namespace, a.connectionArgs())
		return exitRefused
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), pauseBudget)
	defer cancel()
	status, err := pauseRun(ctx, client, a.namespace, name, stop)
	if err != nil {
		return err
	}
	annotateRun(ctx, status)
	if err := a.report(status); err != nil {
		return err
	}
	return exitFor(status)
}

// pauseRun goes by the status, since a run may have come to rest although the request to pause it has failed.
func pauseRun(
	ctx context.Context, client *starter.Client, namespace, name string, stop signalError,
) (release.Status, error) {
	_, pauseErr := client.Interrupt(ctx, namespace, name, stop.pauseReason())
	status, statusErr := client.Status(ctx, namespace, name)
	if statusErr != nil || status.Phase.Moving() {
		firstFailure := cmp.Or(pauseErr, statusErr, context.DeadlineExceeded)
		return status, fmt.Errorf("%w, and the pause is not confirmed; see belay status: %w", stop, firstFailure)
	}
	logs.Dropped(ctx, "pausing the run", pauseErr)
	return status, nil
}
