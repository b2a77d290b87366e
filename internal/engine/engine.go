// Package engine is the embedded engine: a real Temporal server on SQLite, its web UI and a worker, in one background process.
// It is the only package that imports the Temporal server.
package engine

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"runtime"
	"runtime/debug"
	"time"

	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"

	"github.com/belay/belay/activities"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/temporal/connection"
	"github.com/belay/belay/internal/temporal/enginedir"
	"github.com/belay/belay/workflows"
)

const (
	defaultIdle = 10 * time.Minute
	// stopPatience bounds a shutdown. The database is safe without one.
	stopPatience = 2 * time.Second
)

// Run is the engine's whole life. It returns when ctx ends, when it is asked to stop, or when it has been idle with no open run.
func Run(ctx context.Context, folder enginedir.Dir) error {
	closeInherited()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	if err := os.MkdirAll(string(folder), 0o700); err != nil {
		return err
	}
	lock := folder.Lock()
	probing, cancel := context.WithTimeout(ctx, 2*time.Second) // a command that looks for the engine holds the lock for an instant
	defer cancel()
	if _, err := lock.TryLockContext(probing, 10*time.Millisecond); err != nil {
		return fmt.Errorf("another engine holds %s", folder)
	}
	defer runtime.KeepAlive(lock) // it is never released: the server has the database open until the process ends
	folder.Withdraw()
	defer folder.Withdraw()
	debug.SetGCPercent(200) // a release is a burst of short-lived garbage
	debug.SetMemoryLimit(900 << 20)

	identity, err := folder.EnsureTLS()
	if err != nil {
		return err
	}
	info := enginedir.Engine{Protocol: enginedir.Protocol, Features: enginedir.Features, PID: os.Getpid(), Token: rand.Text(), Since: time.Now().UTC()}
	if info.ID, info.Notice, err = prepareData(ctx, folder); err != nil {
		return err
	}
	if info.Address, err = startServer(folder); err != nil {
		return fmt.Errorf("starting Temporal: %w", err)
	}
	logger := slog.New(slog.NewJSONHandler(os.Stderr, nil))
	conn, err := connect(ctx, info, identity, logger)

	if err != nil {
		return err
	}
	conn.EngineDir = folder
	worker := conn.NewWorker(0)
	workflows.Register(worker)
	activities.Register(worker, conn, newEnvironment(folder, logger))
	if err := worker.Start(); err != nil {
		return fmt.Errorf("starting the worker: %w", err)
	}
	if info.UI, err = serveUI(ctx, folder, info, stop); err != nil {
		return err
	}
	if err := folder.Announce(info); err != nil {
		return err
	}
	awaitIdle(ctx, folder, conn)
	folder.Withdraw()
	// The list of open runs lags a little behind a start, and a run must not lose its credentials.
	if used, _ := folder.LastUsed(); time.Since(used) > 2*time.Second && nothingOpen(context.WithoutCancel(ctx), conn) {
		err = folder.ForgetCredentials()
	}
	stopped := make(chan struct{})
	go func() { worker.Stop(); close(stopped) }()
	select {
	case <-stopped:
	case <-time.After(stopPatience):
	}
	return err
}

func connect(ctx context.Context, info enginedir.Engine, identity *tls.Config, logger *slog.Logger) (*connection.Conn, error) {
	options := client.Options{
		HostPort: info.Address, Namespace: enginedir.Namespace, ConnectionOptions: client.ConnectionOptions{TLS: identity},
		Logger: log.NewStructuredLogger(logger),
	}
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(20 * time.Millisecond) {
		conn, err := connection.Dial(ctx, options, run.TaskQueue)
		if err == nil {
			conn.ID = info.ID
			return conn, nil
		} else if time.Now().After(deadline) || ctx.Err() != nil {
			return nil, err
		}
	}
}

// awaitIdle returns when ctx ends, when the folder is deleted, or when no run is open and no command has come for a while.
func awaitIdle(ctx context.Context, folder enginedir.Dir, conn *connection.Conn) {
	idle := defaultIdle
	if given, err := time.ParseDuration(os.Getenv("BELAY_ENGINE_IDLE")); err == nil && given > 0 {
		idle = given
	}
	busy, tidied := time.Now(), time.Time{}
	for ticks := time.Tick(min(idle, 5*time.Second)); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		if _, err := os.Stat(folder.Path("engine.lock")); errors.Is(err, os.ErrNotExist) {
			return
		}
		used, _ := folder.LastUsed() // never is long ago
		if used.After(busy) {
			busy = used
		}
		if time.Since(busy) > 5*time.Second && tidied.Before(busy) {
			tidied = time.Now()
			debug.FreeOSMemory()
		}
		if time.Since(busy) < idle {
			continue
		}
		if exitsNow(ctx, folder, conn, idle) {
			return
		}
		busy = time.Now()
	}
}

// exitsNow decides behind the gate, so that no command gets an engine that is about to go.
func exitsNow(ctx context.Context, folder enginedir.Dir, conn *connection.Conn, idle time.Duration) bool {
	used, _ := folder.LastUsed()
	gate := folder.StartLock()
	defer gate.Close()
	if locked, _ := gate.TryLock(); !locked || time.Since(used) < idle || !nothingOpen(ctx, conn) {
		return false
	}
	folder.Withdraw()
	return true
}

func nothingOpen(ctx context.Context, conn *connection.Conn) bool {
	ctx, cancel := context.WithTimeout(ctx, stopPatience)
	defer cancel()
	open, err := conn.CountWorkflow(ctx, &workflowservice.CountWorkflowExecutionsRequest{Query: `ExecutionStatus = "Running"`})
	return err == nil && open.GetCount() == 0
}
