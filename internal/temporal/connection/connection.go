// Package connection connects to Temporal: to the embedded engine, or to a team's own cluster.
package connection

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"sync"
	"time"

	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/envconfig"
	"go.temporal.io/sdk/log"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/temporal/enginedir"
)

// EngineVariable is exported by `belay engine env` beside TEMPORAL_ADDRESS, so that Belay does not take its own engine for an external Temporal.
const EngineVariable = "BELAY_ENGINE_ADDRESS"

// ErrLostContact means that the run may well be going on, but cannot be followed from here.
var ErrLostContact = errors.New("lost contact")

const dialTimeout = 10 * time.Second

// Settings choose the Temporal. With none set here or by Temporal's own variables and profiles, it is the embedded engine.
type Settings struct {
	Address, Namespace, Profile, TaskQueue string
	EngineDir, Program                     string
	// Notices takes what the engine has to say when it starts.
	Notices io.Writer
}

// Conn is a connection, and what a run needs to know about its other end.
type Conn struct {
	client.Client
	// ID is what a journal records of the Temporal that owns it.
	ID        string
	Namespace string
	TaskQueue string
	// EngineDir and Engine are set for the embedded engine, and Woke if it had to be started.
	EngineDir     enginedir.Dir
	Engine        enginedir.Engine
	StartedEngine bool
	// InWorker is set inside a worker, which need not ask whether its own task queue is served.
	InWorker bool
}

// Alive is false once the embedded engine is gone. An external Temporal is waited for.
func (c *Conn) Alive() bool {
	if c.EngineDir == "" {
		return true
	}
	engine, running := c.EngineDir.Running()
	return running && engine.PID == c.Engine.PID
}

// WhileAlive ends a context when the embedded engine dies, with the cause, or when its disk is full. Temporal's client would go on retrying.
func (c *Conn) WhileAlive(ctx context.Context, cause error) (context.Context, context.CancelFunc) {
	ctx, stop := context.WithCancelCause(ctx)
	if c.EngineDir != "" {
		go func() { stop(c.watchEngine(ctx, cause)) }()
	}
	return ctx, func() { stop(nil) }
}

func (c *Conn) watchEngine(ctx context.Context, died error) error {
	lifeDue, roomDue := time.Tick(250*time.Millisecond), time.Tick(2*time.Second)
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-lifeDue:
			if !c.Alive() {
				return cmp.Or(c.checkRoom(), died)
			}
		case <-roomDue:
			if err := c.checkRoom(); err != nil {
				return err
			}
		}
	}
}

func (c *Conn) checkRoom() error {
	if err := c.EngineDir.CheckRoom(); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w: %w", ErrLostContact, err)
	}
	return nil
}

// ShareCredentials gives the embedded engine a caller's credentials, and returns their name. An external worker has its own.
func (c *Conn) ShareCredentials(credentials *kube.Credentials) (string, error) {
	if c.EngineDir == "" || credentials == nil {
		return "", nil
	}
	return c.EngineDir.StoreCredentials(*credentials)
}

// Connector connects when it is first needed, since reading a release takes no Temporal at all.
type Connector struct {
	Settings
	mu   sync.Mutex
	conn *Conn
}

// Established is a link that is already connected.
func Established(conn *Conn) *Connector { return &Connector{conn: conn} }

// External returns the options for a team's own Temporal, if the settings or the environment name one.
func (s Settings) External() (options client.Options, external bool, err error) {
	exported := os.Getenv(EngineVariable) != "" && os.Getenv(EngineVariable) == os.Getenv("TEMPORAL_ADDRESS")
	_, homeless := os.UserConfigDir()
	profile, err := envconfig.LoadClientConfigProfile(envconfig.LoadClientConfigProfileOptions{
		ConfigFileProfile: s.Profile, DisableEnv: exported, DisableFile: homeless != nil && os.Getenv("TEMPORAL_CONFIG_FILE") == "" && !exported,
	})
	if err != nil {
		return options, false, fmt.Errorf("reading Temporal's client settings: %w", err)
	}
	profile.Address = cmp.Or(s.Address, profile.Address)
	if profile.Address == "" || exported && (s.Address == "" && s.Profile == "" || s.Address == os.Getenv(EngineVariable)) {
		return options, false, nil
	}
	profile.Namespace = cmp.Or(s.Namespace, profile.Namespace, client.DefaultNamespace)
	if options, err = profile.ToClientOptions(envconfig.ToClientOptionsRequest{}); err != nil {
		return options, true, fmt.Errorf("reading Temporal's client settings: %w", err)
	}
	return options, true, nil
}

// Connect returns the connection. It starts the embedded engine if need be.
func (l *Connector) Connect(ctx context.Context) (*Conn, error) { return l.connect(ctx, true) }

// Existing returns the connection only if that starts nothing.
func (l *Connector) Existing(ctx context.Context) (*Conn, bool) {
	conn, err := l.connect(ctx, false)
	return conn, err == nil
}

func (l *Connector) connect(ctx context.Context, start bool) (*Conn, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.conn != nil && l.conn.Alive() {
		return l.conn, nil
	}
	options, external, err := l.External()
	if err != nil {
		return nil, err
	}
	var conn *Conn
	if options.Logger = log.NewStructuredLogger(slog.New(slog.DiscardHandler)); external {
		conn, err = Dial(ctx, options, l.TaskQueue)
	} else {
		conn, err = l.embedded(ctx, options, start)
	}
	if err == nil {
		l.conn = conn
	}
	return conn, err
}

func (l *Connector) embedded(ctx context.Context, options client.Options, start bool) (*Conn, error) {
	if cmp.Or(l.TaskQueue, run.TaskQueue) != run.TaskQueue || cmp.Or(l.Namespace, enginedir.Namespace) != enginedir.Namespace {
		return nil, errors.New("a task queue or a Temporal namespace needs an external Temporal: add --temporal-address")
	}
	folder, err := enginedir.Find(l.EngineDir)
	if err != nil {
		return nil, err
	}
	if _, running := folder.Running(); !running && !start {
		return nil, errors.New("the engine is not running")
	}
	conn := &Conn{EngineDir: folder, Namespace: enginedir.Namespace, TaskQueue: run.TaskQueue}
	if conn.Engine, conn.StartedEngine, err = folder.EnsureEngine(ctx, l.Program); err != nil {
		return nil, err
	}
	if conn.ID = conn.Engine.ID; conn.StartedEngine && conn.Engine.Notice != "" && l.Notices != nil {
		fmt.Fprintln(l.Notices, conn.Engine.Notice)
	}
	if options.ConnectionOptions.TLS, err = folder.TLS(); err != nil {
		return nil, err
	}
	options.HostPort, options.Namespace = conn.Engine.Address, enginedir.Namespace
	if conn.Client, err = client.DialContext(ctx, options); err != nil {
		return nil, fmt.Errorf("reaching the engine: %w; see %s", err, folder.Path("engine.log"))
	}
	return conn, nil
}

// Dial connects to an external Temporal.
func Dial(ctx context.Context, options client.Options, taskQueue string) (*Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	connected, err := client.DialContext(ctx, options)
	if err != nil {
		return nil, fmt.Errorf("reaching Temporal at %s: %w", options.HostPort, err)
	}
	// The namespace's ID is the same by whatever address it is reached.
	described, err := connected.WorkflowService().DescribeNamespace(ctx, &workflowservice.DescribeNamespaceRequest{Namespace: options.Namespace})
	if err != nil {
		connected.Close()
		return nil, fmt.Errorf("finding the namespace %s in Temporal at %s: %w", options.Namespace, options.HostPort, err)
	}
	return &Conn{Client: connected, ID: described.GetNamespaceInfo().GetId(), Namespace: options.Namespace, TaskQueue: cmp.Or(taskQueue, run.TaskQueue)}, nil
}

// Close closes the connection, if there is one.
func (l *Connector) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.conn != nil {
		l.conn.Close()
	}
}

// IsLocalEngine reports whether a journal's owner is this machine's engine, running or not.
func (l *Connector) IsLocalEngine(temporal string) bool {
	folder, err := enginedir.Find(l.EngineDir)
	return err == nil && temporal != "" && folder.Mark().ID == temporal
}

// IsStoppedLocalEngine reports whether a journal's owner is this machine's engine, and that is not running.
func (l *Connector) IsStoppedLocalEngine(temporal string) bool {
	folder, _ := enginedir.Find(l.EngineDir) // Owns fails with it
	return l.IsLocalEngine(temporal) && !folder.Alive()
}

// WouldStartEngine reports whether connecting would start the embedded engine.
func (l *Connector) WouldStartEngine() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.conn != nil {
		return !l.conn.Alive()
	}
	_, external, _ := l.External() // connecting reports bad settings
	folder, err := enginedir.Find(l.EngineDir)
	return !external && err == nil && !folder.Alive()
}
