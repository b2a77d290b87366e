package connection

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"

	"github.com/gofrs/flock"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/temporal/enginedir"
)

// Connector connects when it is first needed, since reading a release takes no Temporal at all.
type Connector struct {
	Settings
	mu   sync.Mutex
	conn *Conn
	// attached is held from the first use of the embedded engine.
	attached *flock.Flock
}

// Established is a Connector for a worker's own connection, which counts as alive and so is never replaced.
func Established(conn *Conn) *Connector { return &Connector{conn: conn} }

// Connect returns the connection. It starts the embedded engine if need be.
func (c *Connector) Connect(ctx context.Context) (*Conn, error) { return c.connect(ctx, true) }

// Existing returns the connection only if that starts nothing.
func (c *Connector) Existing(ctx context.Context) (*Conn, bool) {
	conn, err := c.connect(ctx, false)
	return conn, err == nil
}

func (c *Connector) connect(ctx context.Context, start bool) (*Conn, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.conn != nil && c.conn.Alive() {
		return c.conn, nil
	}
	options, external, err := c.External()
	if err != nil {
		return nil, err
	}
	var conn *Conn
	options.Logger = log.NewStructuredLogger(slog.New(slog.DiscardHandler))
	if external {
		conn, err = Dial(ctx, options, c.TaskQueue)
	} else {
		conn, err = c.dialEngine(ctx, options, start)
	}
	if err != nil {
		return nil, err
	}
	c.conn = conn
	return conn, nil
}

func (c *Connector) dialEngine(ctx context.Context, options client.Options, start bool) (*Conn, error) {
	otherQueue := c.TaskQueue != "" && c.TaskQueue != run.TaskQueue
	otherNamespace := c.Namespace != "" && c.Namespace != enginedir.Namespace
	if otherQueue || otherNamespace {
		return nil, errors.New("a task queue or a Temporal namespace needs an external Temporal: " +
			"add --temporal-address")
	}
	dir, err := enginedir.Find(c.EngineDir)
	if err != nil {
		return nil, err
	}
	if _, running := dir.Running(); !running && !start {
		return nil, errors.New("the engine is not running")
	}
	if c.attached == nil {
		c.attached, err = dir.Attach(ctx)
		if err != nil {
			return nil, err
		}
	}
	conn := &Conn{EngineDir: dir, Namespace: enginedir.Namespace, TaskQueue: run.TaskQueue}
	conn.Engine, conn.StartedEngine, err = dir.EnsureEngine(ctx, c.Program, c.Lifetime)
	if err != nil {
		return nil, err
	}
	conn.ID = conn.Engine.ID
	if conn.StartedEngine && conn.Engine.Notice != "" && c.Notices != nil {
		fmt.Fprintln(c.Notices, conn.Engine.Notice)
	}
	options.ConnectionOptions.TLS, err = dir.TLS()
	if err != nil {
		return nil, err
	}
	options.HostPort = conn.Engine.Address
	options.Namespace = enginedir.Namespace
	conn.Client, err = client.DialContext(ctx, options)
	if err != nil {
		return nil, fmt.Errorf("reaching the engine: %w; see %s", err, dir.Path("engine.log"))
	}
	return conn, nil
}

// Close closes the connection, if there is one.
func (c *Connector) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.conn != nil {
		c.conn.Close()
	}
	if c.attached != nil {
		_ = c.attached.Close() // the end of the process releases it too
		c.attached = nil
	}
}

// IsLocalEngine reports whether a journal's owner is this machine's engine, running or not.
func (c *Connector) IsLocalEngine(temporal string) bool {
	dir, err := enginedir.Find(c.EngineDir)
	return err == nil && temporal != "" && dir.DataMark().ID == temporal
}

// IsStoppedLocalEngine reports whether a journal's owner is this machine's engine, and that is not running.
func (c *Connector) IsStoppedLocalEngine(temporal string) bool {
	dir, _ := enginedir.Find(c.EngineDir) // IsLocalEngine is false if this fails
	return c.IsLocalEngine(temporal) && !dir.Alive()
}

// WouldStartEngine reports whether connecting would start the embedded engine.
func (c *Connector) WouldStartEngine() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.conn != nil {
		return !c.conn.Alive()
	}
	_, external, _ := c.External() // connecting reports bad settings
	dir, err := enginedir.Find(c.EngineDir)
	return !external && err == nil && !dir.Alive()
}

// HasNoData reports whether the embedded engine has never run in its folder.
func (c *Connector) HasNoData() bool {
	dir, err := enginedir.Find(c.EngineDir)
	return err == nil && dir.DataMark().ID == ""
}
