// Package connection connects to Temporal: to the embedded engine, or to a team's own cluster.
package connection

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/temporal/enginedir"
)

// ErrLostContact means that the run may well be going on, but cannot be followed from here.
var ErrLostContact = errors.New("lost contact")

const dialTimeout = 10 * time.Second

// Conn is a connection, and what a run needs to know about its other end.
type Conn struct {
	client.Client
	// ID is what a journal records of the Temporal that owns it.
	ID        string
	Namespace string
	TaskQueue string
	// EngineDir and Engine are set for the embedded engine, and StartedEngine if it had to be started.
	EngineDir     enginedir.Dir
	Engine        enginedir.Engine
	StartedEngine bool
	// InWorker is set inside a worker, which need not ask whether its own task queue is served.
	InWorker bool
}

// Alive is false once the embedded engine is gone. An external Temporal is waited for, and the engine's own worker does
// not outlive it.
func (c *Conn) Alive() bool {
	if c.EngineDir == "" || c.InWorker {
		return true
	}
	engine, running := c.EngineDir.Running()
	return running && engine.PID == c.Engine.PID
}

// ClusterName is what people see of a cluster in Temporal. A task queue of its own is a name that all callers share.
func (c *Conn) ClusterName(cluster *kube.Cluster) string { return cmp.Or(c.OwnQueue(), cluster.Name()) }

// OwnQueue is the task queue, unless that is the default one.
func (c *Conn) OwnQueue() string {
	if c.TaskQueue == run.TaskQueue {
		return ""
	}
	return c.TaskQueue
}

// Resumed reports whether the run had lost its owner until connecting started the engine, which went on with it.
func (c *Conn) Resumed(state run.State) bool {
	return c.StartedEngine && state.Lease.Temporal == c.ID && state.StartedAt.Before(c.Engine.Since)
}

// WhileAlive ends a context when the embedded engine dies, with the cause, or when its disk is full. Temporal's client
// would continue retrying.
func (c *Conn) WhileAlive(ctx context.Context, cause error) (context.Context, context.CancelFunc) {
	ctx, stop := context.WithCancelCause(ctx)
	if c.EngineDir != "" {
		go func() { stop(c.watchEngine(ctx, cause)) }()
	}
	return ctx, func() { stop(nil) }
}

func (c *Conn) watchEngine(ctx context.Context, died error) error {
	aliveChecks := time.Tick(250 * time.Millisecond)
	diskChecks := time.Tick(2 * time.Second)
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-aliveChecks:
			if c.Alive() {
				continue
			}
			if err := c.checkRoom(); err != nil { // a full disk is the better explanation
				return err
			}
			return died
		case <-diskChecks:
			if err := c.checkRoom(); err != nil {
				return err
			}
		}
	}
}

func (c *Conn) checkRoom() error {
	if err := c.EngineDir.CheckDiskSpace(); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w: %w", ErrLostContact, err)
	}
	return nil
}

// ShareCredentials gives the embedded engine a caller's credentials, and returns their name. An external worker has its
// own.
func (c *Conn) ShareCredentials(credentials *kube.Credentials) (string, error) {
	if c.EngineDir == "" || credentials == nil {
		return "", nil
	}
	return c.EngineDir.StoreCredentials(*credentials)
}

// Dial connects to an external Temporal.
func Dial(ctx context.Context, options client.Options, taskQueue string) (*Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	connected, err := client.DialContext(ctx, options)
	if err != nil {
		return nil, fmt.Errorf("reaching Temporal at %s: %w", options.HostPort, err)
	}
	if err := checkVersion(ctx, connected); err != nil {
		connected.Close()
		return nil, err
	}
	// The namespace's ID is the same by whatever address it is reached.
	request := &workflowservice.DescribeNamespaceRequest{Namespace: options.Namespace}
	described, err := connected.WorkflowService().DescribeNamespace(ctx, request)
	if err != nil {
		connected.Close()
		return nil, fmt.Errorf("finding the namespace %s in Temporal at %s: %w",
			options.Namespace, options.HostPort, err)
	}
	return &Conn{
		Client:    connected,
		ID:        described.GetNamespaceInfo().GetId(),
		Namespace: options.Namespace,
		TaskQueue: cmp.Or(taskQueue, run.TaskQueue),
	}, nil
}
