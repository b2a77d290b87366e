package engine

import (
	"context"
	"errors"
	"os"
	"runtime/debug"
	"time"

	"go.temporal.io/api/workflowservice/v1"

	"github.com/belay/belay/internal/temporal/connection"
	"github.com/belay/belay/internal/temporal/enginedir"
	"github.com/belay/belay/internal/util/logs"
)

const (
	defaultIdleTimeout = 10 * time.Minute
	// quietPeriod is how long after a command the engine returns its spare memory to the system.
	quietPeriod = 5 * time.Second
)

func idleTimeout() time.Duration {
	given, err := time.ParseDuration(os.Getenv("BELAY_ENGINE_IDLE"))
	if err != nil || given <= 0 {
		return defaultIdleTimeout
	}
	return given
}

// awaitIdle returns when ctx ends, when the directory is deleted, or when no run is open and no command has come for a
// while.
func awaitIdle(ctx context.Context, dir enginedir.Dir, conn *connection.Conn) {
	timeout := idleTimeout()
	lastBusy := time.Now()
	var lastFreed time.Time
	wasEmpty := false
	ticks := time.Tick(min(timeout, quietPeriod))
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		if _, err := os.Stat(dir.Path("engine.lock")); errors.Is(err, os.ErrNotExist) {
			return
		}
		if used := lastUsed(dir); used.After(lastBusy) {
			lastBusy = used
			wasEmpty = false
		}
		if time.Since(lastBusy) > quietPeriod && lastFreed.Before(lastBusy) {
			lastFreed = time.Now()
			debug.FreeOSMemory()
		}
		if time.Since(lastBusy) < timeout {
			continue
		}
		// A run may have ended just now, and its command is still to read the result. So it takes two looks.
		if wasEmpty && withdrawIfIdle(ctx, dir, conn, timeout) {
			return
		}
		wasEmpty = nothingOpen(ctx, conn)
		if !wasEmpty {
			lastBusy = time.Now()
		}
	}
}

// withdrawIfIdle decides under the start lock, so that no command gets an engine that is about to go.
func withdrawIfIdle(ctx context.Context, dir enginedir.Dir, conn *connection.Conn, timeout time.Duration) bool {
	used := lastUsed(dir) // before the lock, which may create the file whose time this is
	lock := dir.StartLock()
	defer lock.Close()
	locked, err := lock.TryLock()
	logs.Dropped(ctx, "taking the start lock", err)
	if !locked || time.Since(used) < timeout || !nothingOpen(ctx, conn) {
		return false
	}
	dir.Withdraw()
	return true
}

// lastUsed is when a command last came for the engine. Never is long ago.
func lastUsed(dir enginedir.Dir) time.Time {
	used, _ := dir.LastUsed()
	return used
}

// nothingOpen reports whether it is certain that no run is open.
func nothingOpen(ctx context.Context, conn *connection.Conn) bool {
	ctx, cancel := context.WithTimeout(ctx, stopTimeout)
	defer cancel()
	request := &workflowservice.CountWorkflowExecutionsRequest{Query: `ExecutionStatus = "Running"`}
	open, err := conn.CountWorkflow(ctx, request)
	if err != nil {
		logs.Dropped(ctx, "counting open runs", err)
		return false
	}
	return open.GetCount() == 0
}
