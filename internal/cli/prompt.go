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
	if yes {
		return nil
	}
	if !interactive() {
		return errors.New("a rollback must be confirmed, and there is no terminal to ask on; add --yes")
	}
	answer := a.ask(ctx, question+" [y/N] ")
	if !strings.HasPrefix(strings.ToLower(answer), "y") {
		return errors.New("nothing was changed")
	}
	return nil
}

// prompt offers a hold's choices, each with the flags of its command, until one is accepted. It returns the run to
// follow, or else the exit code.
func (a *app) prompt(ctx context.Context, client *starter.Client, status release.Status) (*starter.Run, error) {
	question := fmt.Sprintf("\n%s, or Enter to leave it on hold: ", text.List(status.Hold.Choices, 10))
	for {
		words, err := splitAnswer(a.ask(ctx, question), status.Release)
		if err != nil {
			fmt.Fprintln(os.Stderr, text.Clean(err.Error()))
			continue
		}
		if len(words) == 0 {
			return nil, exitHeld
		}
		action := release.Action(words[0])
		run, err := a.answerHold(ctx, client, status, action, words[1:])
		if err != nil {
			fmt.Fprintln(os.Stderr, text.Clean(err.Error()))
			continue
		}
		if action == release.ActionAbort {
			fmt.Fprintf(os.Stderr, "%s: revision %d was aborted. The cluster is as the run left it.\n",
				status.Release, status.Revision)
			return nil, exitEnded
		}
		return run, nil
	}
}

// splitAnswer splits a line into a choice and its arguments. The line may also be the suggested command, pasted.
func splitAnswer(line, releaseName string) ([]string, error) {
	words, err := shlex.Split(line)
	if err != nil {
		return nil, err
	}
	pasted := len(words) > 2 && words[0] == "belay" && words[2] == releaseName
	if pasted {
		return append([]string{words[1]}, words[3:]...), nil
	}
	return words, nil
}

// answerHold sends the decision that was typed at the prompt.
func (a *app) answerHold(
	ctx context.Context, client *starter.Client, status release.Status, action release.Action, args []string,
) (*starter.Run, error) {
	if !slices.Contains(status.Hold.Choices, action) {
		return nil, errors.New("that is not one of the choices; flags may follow it, as in: fix --set image.tag=2")
	}
	decision := &decisionFlags{action: action}
	flags := a.promptFlags(decision)
	err := flags.Parse(args)
	if errors.Is(err, pflag.ErrHelp) {
		return nil, errors.New("give the choice again, with any of those flags")
	}
	if err != nil {
		return nil, err
	}
	if action == release.ActionRollback {
		spec := release.Spec{Operation: release.Rollback, Release: status.Release, Namespace: status.Namespace}
		if err := a.confirmRollback(ctx, client, &spec, false); err != nil {
			return nil, err
		}
	}
	decision.answer.Hold = status.Hold.ID
	return a.decide(ctx, client, decision, append([]string{status.Release}, flags.Args()...))
}

// promptFlags are a decision's own flags. The others that a pasted command may have are accepted, and ignored.
func (a *app) promptFlags(decision *decisionFlags) *pflag.FlagSet {
	flags := pflag.NewFlagSet(string(decision.action), pflag.ContinueOnError)
	decision.define(flags)
	flags.StringP("namespace", "n", "", "cannot be changed at this prompt")
	for _, flag := range a.connectionFlags() {
		if flags.Lookup(flag.name) == nil { // there can be several groups
			flags.String(flag.name, "", "")
			flags.Lookup(flag.name).Hidden = true
		}
	}
	return flags
}
