package cli

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// pauseBudget is how long a signalled command tries to pause its run. It leaves a little of the five seconds that a
// cancelled pipeline is promised.
const pauseBudget = 4500 * time.Millisecond

// signalError is the cause of a context that a signal ended.
type signalError struct{ os.Signal }

func (s signalError) Error() string { return "stopped by the signal " + s.String() }

// byPerson tells Ctrl-C on a terminal from a cancelled pipeline.
func (s signalError) byPerson() bool {
	return s.Signal == os.Interrupt && (isTerminal(os.Stdin) || isTerminal(os.Stderr))
}

// pauseReason is the reason that is recorded with the pause.
func (s signalError) pauseReason() string { return "its command was " + s.Error() }

// cancelOnSignal returns a context that the first SIGINT or SIGTERM ends. Later ones are ignored: a pipeline sends
// SIGINT and then SIGTERM, while the pause is being recorded.
func cancelOnSignal() context.Context {
	if onRunner() { // whoever read the output may be gone before the pause is recorded
		signal.Ignore(syscall.SIGPIPE)
	}
	ctx, cancel := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		first := <-signals
		cancel(signalError{first})
	}()
	return ctx
}

// terminateIfOrphaned takes the end of the command's parent for a SIGTERM. To cancel a job, GitHub signals only the
// shell of its step.
func terminateIfOrphaned(parent int) {
	for range time.Tick(100 * time.Millisecond) {
		if os.Getppid() != parent {
			self, _ := os.FindProcess(os.Getpid()) // it is there
			_ = self.Signal(syscall.SIGTERM)
			return
		}
	}
}

// receivedSignal returns the signal that ended the context, if one did.
func receivedSignal(ctx context.Context) (signalError, bool) {
	return errors.AsType[signalError](context.Cause(ctx))
}
