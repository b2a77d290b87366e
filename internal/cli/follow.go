package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/spf13/pflag"
	"sigs.k8s.io/yaml"

	"github.com/belay/belay/internal/cli/view"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/release"
	"github.com/belay/belay/starter"
)

// pauseBudget leaves a little of the five seconds that a cancelled pipeline is promised.
const pauseBudget = 4500 * time.Millisecond

// following says how a command follows its run.
type following struct {
	detach, hideNotes bool
	// onlooker is set for watch: stopping it leaves the run alone, and its output is a stream.
	onlooker bool
}

func (o *following) define(a *app, f *pflag.FlagSet) {
	f.BoolVar(&o.detach, "detach", false, "return once the run is under way")
	a.outputFlag(f)
}

// follow shows a run until it ends or holds, and turns how it stands into an exit code. On a terminal, a hold offers its choices.
func (a *app) follow(ctx context.Context, client *starter.Client, run *starter.Run, name string, o following) error {
	progress := &view.Progress{Screen: a.screen(os.Stderr)}
	show := progress.Show
	if o.onlooker && a.output != "table" {
		show = a.streamer()
	}
	for {
		status, err := run.Follow(ctx, func(status release.Status) bool {
			show(status)
			return !o.detach || !underWay(status)
		})
		progress.Clear()
		if stop, ok := errors.AsType[signalled](context.Cause(ctx)); ok && err != nil {
			return a.leave(ctx, client, name, stop, o)
		} else if err != nil {
			return err
		}
		if status.Phase == release.Refused && !o.onlooker {
			return a.refusal(status)
		}
		if o.hideNotes {
			status.Notes = ""
		}
		show(status)
		progress.Clear()
		if !o.onlooker || a.output == "table" {
			if err := a.report(status); err != nil {
				return err
			}
		}
		annotate(status)
		if !status.Phase.Held() || o.detach || !interactive() || a.output != "table" {
			return exitFor(status)
		}
		if run, err = a.prompt(ctx, client, status); run == nil {
			return err
		}
	}
}

// underWay reports whether the input has been accepted, or something other than the input is in the way.
func underWay(status release.Status) bool {
	prepared := func(step release.Step) bool { return step.ID == "prepare" && step.State == release.StepDone }
	return status.Phase == release.Retrying || slices.ContainsFunc(status.Steps, prepared)
}

func (a *app) report(status release.Status) error {
	return result(a, status, func(screen view.Screen) {
		fmt.Fprintln(os.Stderr)
		screen.Report(status, a.reach())
	})
}

func (a *app) refusal(status release.Status) error {
	if err := result(a, status, func(view.Screen) {}); err != nil {
		return err
	}
	return errors.New(trouble.Summarize(append([]release.Cause{*status.Cause}, status.OtherCauses...)))
}

func exitFor(status release.Status) error {
	switch {
	case status.Phase.Held():
		return exitHeld
	case status.Phase == release.Refused:
		return exitRefused
	case status.Phase == release.Aborted, status.Phase == release.Superseded:
		return exitEnded
	case status.Phase == release.Succeeded && len(status.Late) > 0:
		return exitLate
	}
	return nil
}

// leave ends a command that got a signal. A person's Ctrl-C only detaches; a cancelled pipeline pauses the run, since nobody is left to watch it.
func (a *app) leave(ctx context.Context, client *starter.Client, name string, stop signalled, o following) error {
	if o.onlooker || stop.byPerson() {
		fmt.Fprintf(os.Stderr, "\nDetached; the run goes on. To come back: belay watch %s -n %s%s\n", name, a.namespace, a.reach())
		return exitRefused
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), pauseBudget)
	defer cancel()
	_, err := client.Interrupt(ctx, a.namespace, name, "its command was "+stop.Error())
	status, statusErr := client.Status(ctx, a.namespace, name)
	if statusErr != nil || status.Phase.Moving() {
		return fmt.Errorf("%w, and the pause is not confirmed; see belay status: %w", stop, cmp.Or(err, statusErr, context.DeadlineExceeded))
	}
	annotate(status)
	return cmp.Or(a.report(status), exitFor(status))
}

// streamer prints each change as typed events, one JSON object a line or one YAML document each.
func (a *app) streamer() func(release.Status) {
	var last release.Status
	return func(status release.Status) {
		for _, event := range view.Events(last, status) {
			line, _ := json.Marshal(event) // it holds only plain data
			if a.output == "yaml" {
				document, _ := yaml.JSONToYAML(line)
				line = append([]byte("---\n"), document[:len(document)-1]...)
			}
			fmt.Printf("%s\n", line)
		}
		last = status
	}
}
