package engine

import (
	"context"
	"os"
	"runtime"

	"github.com/belay/belay/internal/temporal/connection"
	"github.com/belay/belay/internal/temporal/enginedir"
	"github.com/belay/belay/internal/util/logs"
)

// Embed runs the Temporal server and its web UI in the caller's process, which brings its own worker. It calls work
// with the connection, and returns when that does. The server lasts until the process ends.
func Embed(ctx context.Context, dir enginedir.Dir, work func(context.Context, *connection.Conn) error) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	lock, err := lockDir(ctx, dir)
	if err != nil {
		return err
	}
	defer runtime.KeepAlive(lock)
	defer dir.Withdraw()
	if os.Getenv("GOGC") == "" {
		collectLazily()
	}
	info, conn, err := startTemporal(ctx, dir)
	if err != nil {
		return err
	}
	if info.Notice != "" {
		logs.From(ctx).Warn(info.Notice)
	}
	info.UI, err = serveUI(ctx, dir, info, stop)
	if err != nil {
		return err
	}
	if err := dir.Announce(info); err != nil {
		return err
	}
	return work(ctx, conn)
}
