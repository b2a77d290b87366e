// Package engine is the embedded engine: a real Temporal server on SQLite, its web UI and a worker, in one background
// process. It is the only package that imports the Temporal server.
package engine

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"fmt"
	"log/slog"
	"os"
	"runtime"
	"runtime/debug"
	"time"

	"github.com/gofrs/flock"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/worker"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/belay/belay/activities"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/temporal/connection"
	"github.com/belay/belay/internal/temporal/enginedir"
	"github.com/belay/belay/internal/upgrade"
	"github.com/belay/belay/internal/util/logs"
	"github.com/belay/belay/internal/util/subprocess"
	"github.com/belay/belay/workflows"
)

// stopTimeout bounds a shutdown. The database is safe without one.
const stopTimeout = 2 * time.Second

// Run runs the engine. It returns when ctx ends, when it is asked to stop, when it has been idle with no open run, or
// when the CI job that it serves is over.
func Run(ctx context.Context, dir enginedir.Dir) error {
	closeInherited()
	logger := slog.New(slog.NewJSONHandler(os.Stderr, nil))
	ctx, stop := context.WithCancel(logs.Into(ctx, logger))
	defer stop()

	lock, err := lockDir(ctx, dir)
	if err != nil {
		return err
	}
	defer runtime.KeepAlive(lock) // it is never released: the server has the database open until the process ends
	dir.Withdraw()
	defer dir.Withdraw()
	collectLazily()
	debug.SetMemoryLimit(900 << 20)
	subprocess.LeaveRoomForChildren()

	info, conn, err := startTemporal(ctx, dir)
	if err != nil {
		return err
	}
	env := newEnvironment(dir, logger)
	upgrader := upgrade.New(ctx, conn, env.Cluster)
	w := conn.NewWorker(0, upgrader)
	workflows.Register(w)
	activities.Register(w, conn, env)
	if err := w.Start(); err != nil {
		return fmt.Errorf("starting the worker: %w", err)
	}
	upgrader.SweepBriefly()
	info.UI, err = serveUI(ctx, dir, info, stop)
	if err != nil {
		return err
	}
	if err := dir.Announce(info); err != nil {
		return err
	}

	if alone := awaitJobsEnd(ctx, dir, conn); alone != nil {
		defer runtime.KeepAlive(alone) // the next command waits until this process has ended
		dir.Withdraw()
		logs.Dropped(ctx, "pausing what the job has left", pauseWhatWasLeft(ctx, conn))
		return dir.ForgetCredentials()
	}
	awaitIdle(ctx, dir, conn)
	dir.Withdraw()
	defer stopWorker(w)
	if dir.Lifetime() != enginedir.UntilIdle {
		return dir.ForgetCredentials()
	}
	return forgetUnusedCredentials(context.WithoutCancel(ctx), dir, conn)
}

// lockDir makes this process the directory's one engine.
func lockDir(ctx context.Context, dir enginedir.Dir) (*flock.Flock, error) {
	if err := os.MkdirAll(string(dir), 0o700); err != nil {
		return nil, err
	}
	// A command that looks for the engine holds the lock for an instant.
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	lock := dir.Lock()
	if _, err := lock.TryLockContext(ctx, 10*time.Millisecond); err != nil {
		return nil, fmt.Errorf("another engine holds %s", dir)
	}
	return lock, nil
}

// startTemporal starts the server on the directory's data, and connects to it.
func startTemporal(ctx context.Context, dir enginedir.Dir) (info enginedir.Engine, conn *connection.Conn, err error) {
	identity, err := dir.EnsureTLS()
	if err != nil {
		return info, nil, err
	}
	info = enginedir.Engine{
		Protocol: enginedir.Protocol,
		Features: enginedir.Features,
		PID:      os.Getpid(),
		Token:    rand.Text(),
		Since:    time.Now().UTC(),
	}
	info.ID, info.Notice, err = prepareData(ctx, dir)
	if err != nil {
		return info, nil, err
	}
	info.Address, err = startServer(dir)
	if err != nil {
		return info, nil, fmt.Errorf("starting Temporal: %w", err)
	}
	conn, err = connect(ctx, info.Address, identity)
	if err != nil {
		return info, nil, err
	}
	conn.ID = info.ID
	conn.EngineDir = dir
	return info, conn, nil
}

// connect dials the server until it answers. If it never does, the error is that of the last try.
func connect(ctx context.Context, address string, identity *tls.Config) (*connection.Conn, error) {
	options := client.Options{
		HostPort:          address,
		Namespace:         enginedir.Namespace,
		ConnectionOptions: client.ConnectionOptions{TLS: identity},
		Logger:            log.NewStructuredLogger(logs.From(ctx)),
	}
	var conn *connection.Conn
	var dialErr error
	dial := func(context.Context) (bool, error) {
		conn, dialErr = connection.Dial(ctx, options, run.TaskQueue)
		return dialErr == nil, nil
	}
	if err := wait.PollUntilContextTimeout(ctx, 20*time.Millisecond, 30*time.Second, true, dial); err != nil {
		return nil, dialErr
	}
	return conn, nil
}

// forgetUnusedCredentials removes the stored credentials, unless a run may still need them.
func forgetUnusedCredentials(ctx context.Context, dir enginedir.Dir, conn *connection.Conn) error {
	// The list of open runs lags a little behind a start.
	justUsed := time.Since(lastUsed(dir)) <= 2*time.Second
	if justUsed || !nothingOpen(ctx, conn) {
		return nil
	}
	return dir.ForgetCredentials()
}

func stopWorker(w worker.Worker) {
	stopped := make(chan struct{})
	go func() {
		w.Stop()
		close(stopped)
	}()
	select {
	case <-stopped:
	case <-time.After(stopTimeout):
	}
}

// collectLazily suits releases, each of which is a burst of short-lived garbage.
func collectLazily() { debug.SetGCPercent(200) }
