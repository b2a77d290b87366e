package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/google/shlex"
	"github.com/spf13/pflag"

	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
	"github.com/belay/belay/starter"
)

// ask returns a line from the terminal, or "" after Ctrl-C or Ctrl-D.
func (a *app) ask(ctx context.Context, question string) string {
	fmt.Fprint(os.Stderr, question)
	answer := make(chan string, 1)
	go func() {
		line, _ := a.stdin().ReadString('\n') // the end of input is an empty answer
		answer <- strings.TrimSpace(line)
	}()
	select {
	case <-ctx.Done():
		fmt.Fprintln(os.Stderr)
		return ""
	case line := <-answer:
		return line
	}
}

// confirm asks before a rollback.
func (a *app) confirm(ctx context.Context, question string, yes bool) error {
	switch {
	case yes:
		return nil
	case !interactive():
		return errors.New("a rollback needs a person's word, and there is no terminal to ask on; add --yes")
	case !strings.HasPrefix(strings.ToLower(a.ask(ctx, question+" [y/N] ")), "y"):
		return errors.New("nothing was changed")
	}
	return nil
}

// prompt offers a hold's choices, each with the flags of its command. It returns the run to follow, or nil and the exit.
func (a *app) prompt(ctx context.Context, client *starter.Client, status release.Status) (*starter.Run, error) {
	for {
		words, err := shlex.Split(a.ask(ctx, fmt.Sprintf("\n%s, or Enter to leave it held: ", text.List(status.Hold.Choices, 10))))
		if len(words) > 2 && words[0] == "belay" && words[2] == status.Release { // the suggested command, pasted
			words = slices.Concat(words[1:2], words[3:])
		}
		if err == nil && len(words) == 0 {
			return nil, exitHeld
		}
		var run *starter.Run
		if err == nil {
			run, err = a.answer(ctx, client, status, release.Action(words[0]), words[1:])
		}
		if err == nil && words[0] == string(release.ActionAbort) {
			fmt.Fprintf(os.Stderr, "%s: revision %d was aborted. The cluster is as the run left it.\n", status.Release, status.Revision)
			return nil, exitEnded
		} else if err == nil {
			return run, nil
		}
		fmt.Fprintln(os.Stderr, text.Clean(err.Error()))
	}
}

func (a *app) answer(ctx context.Context, client *starter.Client, status release.Status, action release.Action, args []string) (*starter.Run, error) {
	if !slices.Contains(status.Hold.Choices, action) {
		return nil, errors.New("that is not one of the choices; flags may follow it, as in: fix --set image.tag=2")
	}
	flags, d := pflag.NewFlagSet(string(action), pflag.ContinueOnError), &deciding{action: action}
	d.define(flags)
	flags.StringP("namespace", "n", "", "is the run's own here")
	for _, flag := range a.reachFlags() { // a suggested command has them, and may be pasted
		flags.String(flag[0], "", "")
		flags.Lookup(flag[0]).Hidden = true
	}
	if err := flags.Parse(args); errors.Is(err, pflag.ErrHelp) {
		return nil, errors.New("give the choice again, with any of those flags")
	} else if err != nil {
		return nil, err
	}
	if action == release.ActionRollback {
		if err := a.confirmRollback(ctx, client, release.Spec{Operation: release.Rollback, Release: status.Release, Namespace: status.Namespace}, false); err != nil {
			return nil, err
		}
	}
	d.answer.Hold = status.Hold.ID
	return a.decide(ctx, client, d, append([]string{status.Release}, flags.Args()...))
}
