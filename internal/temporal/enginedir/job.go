package enginedir

import (
	"context"
	"os"

	"github.com/gofrs/flock"
)

// An engine that a command has started on a CI runner serves only that job. It exits, and forgets its credentials, when
// no command is attached any more. The file "job" says so for as long as that holds.

const jobFile = "job"

// Lifetime says how long an engine stays.
type Lifetime string

// The lifetimes.
const (
	// UntilIdle stays for as long as a run is open, and a while longer.
	UntilIdle Lifetime = ""
	// WhileAttached goes with the last command, and pauses a run that this has left moving.
	WhileAttached Lifetime = "attached"
	// WhileMoving also stays for runs that a command has detached from.
	WhileMoving Lifetime = "moving"
)

// Lifetime is that of the running engine.
func (d Dir) Lifetime() Lifetime {
	written, _ := os.ReadFile(d.Path(jobFile)) // there may be none
	return Lifetime(written)
}

// askFor gives a new engine the lifetime, and a running one the longer of that and its own.
func (d Dir) askFor(wanted Lifetime, isNew bool) error {
	switch {
	case wanted == UntilIdle:
		return os.RemoveAll(d.Path(jobFile))
	case isNew, wanted == WhileMoving && d.Lifetime() == WhileAttached:
		return d.Write(jobFile, []byte(wanted))
	default:
		return nil
	}
}

// AttachLock is shared by the commands that use the engine. A job's engine takes it alone in order to exit.
func (d Dir) AttachLock() *flock.Flock { return flock.New(d.Path("attached.lock")) }

// Attach keeps a job's engine from exiting, until the lock is closed or this process ends.
func (d Dir) Attach(ctx context.Context) (*flock.Flock, error) {
	ctx, cancel := context.WithTimeout(ctx, stopTimeout)
	defer cancel()
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return nil, d.notWritable(err)
	}
	lock := d.AttachLock()
	if _, err := lock.TryRLockContext(ctx, pollInterval); err != nil {
		return nil, d.notWritable(err)
	}
	return lock, nil
}
