// Package starter is Belay's Go SDK. It starts a run, follows it, and sends a decision when it is on hold.
//
// It does not link the Temporal server. With no Temporal configured, it starts the embedded engine
// by running the belay program, which must then be on PATH or be named in [Config].
package starter

import (
	"cmp"
	"context"
	"io"
	"slices"
	"time"

	"github.com/belay/belay/internal/client/releases"
	"github.com/belay/belay/internal/control/runs"
	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/plan/source"
	"github.com/belay/belay/internal/plan/verifyfile"
	"github.com/belay/belay/internal/rules/secrets"
	"github.com/belay/belay/internal/temporal/connection"
	"github.com/belay/belay/internal/temporal/enginedir"
	"github.com/belay/belay/release"
)

// Config chooses a cluster and a Temporal. Its zero value means the current kube context, and the embedded
// engine unless Temporal's own variables or profile name a server.
type Config struct {
	Kubeconfig, KubeContext string
	// These override the kubeconfig, as Helm's --kube-* flags do.
	KubeAPIServer, KubeToken, KubeCAFile, KubeTLSServerName string
	KubeInsecure                                            bool
	KubeAsUser                                              string
	KubeAsGroups                                            []string
	// QPS above zero turns on client-side throttling.
	QPS   float32
	Burst int

	TemporalAddress, TemporalNamespace, TemporalProfile string
	// TaskQueue is that of the cluster's workers. The default is "belay".
	TaskQueue string
	// Home is the embedded engine's folder, and Program is the belay program that runs it.
	Home, Program string
	// ForCIJob has an engine that this client starts exit, and forget its credentials, once no client uses it.
	// A run that is still moving then is paused or, with Detached, first runs until it ends or holds. In such a job, a
	// decision ends a person's pause only if it names that hold.
	ForCIJob, Detached bool

	// Via names a server through which people act. It is recorded with their decisions, and lets that server Resume
	// what it was running when it stopped.
	Via string

	// NoPlugins refuses to run the post-renderer that a run names, as a server that acts on others' runs must.
	NoPlugins bool

	// Stdin is read for the source "-", and Progress is told of downloads.
	Stdin    io.Reader
	Progress io.Writer
}

func (c Config) target() kube.Target {
	return kube.Target{
		Kubeconfig: c.Kubeconfig,
		Context:    c.KubeContext,
		Server:     c.KubeAPIServer,
		Token:      c.KubeToken,
		CAFile:     c.KubeCAFile,
		ServerName: c.KubeTLSServerName,
		Insecure:   c.KubeInsecure,
		AsUser:     c.KubeAsUser,
		AsGroups:   c.KubeAsGroups,
		QPS:        c.QPS,
		Burst:      c.Burst,
	}
}

func (c Config) connector() *connection.Connector {
	return &connection.Connector{Settings: connection.Settings{
		Address:   c.TemporalAddress,
		Namespace: c.TemporalNamespace,
		Profile:   c.TemporalProfile,
		TaskQueue: c.TaskQueue,
		EngineDir: c.Home,
		Program:   c.Program,
		Lifetime:  c.lifetime(),
		Notices:   c.Progress,
	}}
}

func (c Config) lifetime() enginedir.Lifetime {
	switch {
	case !c.ForCIJob:
		return enginedir.UntilIdle
	case c.Detached:
		return enginedir.WhileMoving
	default:
		return enginedir.WhileAttached
	}
}

func (c Config) loader() source.Loader { return source.Loader{Stdin: c.Stdin, Progress: c.Progress} }

// Client acts on the releases of one cluster. It is safe for concurrent use.
// Wherever a method takes a namespace, an empty one means the kube context's.
type Client struct {
	config    Config
	runs      runs.Controller
	namespace string
	rows      *releases.Rows
}

// New reads the kubeconfig. It sends no request and starts nothing.
func New(config Config) (*Client, error) {
	credentials, err := config.target().Capture()
	if err != nil {
		return nil, err
	}
	cluster, err := credentials.Connect()
	if err != nil {
		return nil, err
	}
	return &Client{
		config: config,
		runs: runs.Controller{
			Cluster: cluster, Temporal: config.connector(), Unattended: config.ForCIJob, Via: config.Via,
		},
		namespace: config.target().Namespace(),
		rows:      releases.NewRows(),
	}, nil
}

// OnBehalfOf is the client for a person whom the caller has verified. Runs and decisions are recorded under that name,
// as verified. The two share their connections, so close only one.
func (c *Client) OnBehalfOf(person string) *Client {
	acting := *c
	acting.runs.Person = person
	return &acting
}

// Whoami is the name under which this client's runs and decisions are recorded.
func (c *Client) Whoami(ctx context.Context) string { return c.runs.Caller(ctx).Name }

// Close releases the connection to Temporal. Runs continue.
func (c *Client) Close() { c.runs.Temporal.Close() }

// Namespace is the kube context's namespace.
func (c *Client) Namespace() string { return c.namespace }

// Start starts a run. A release that has an open run gives an [*OpenRunError].
// Input that only rendering or a dry run shows to be bad ends the run as [release.Refused].
func (c *Client) Start(ctx context.Context, spec release.Spec) (*Run, error) {
	controller, request, err := c.load(ctx, spec)
	if err != nil {
		return nil, translate(err)
	}
	started, err := wrap(controller.Start(ctx, request))
	if err == nil {
		started.decisionTimeout = time.Duration(spec.DecisionTimeout)
	}
	return started, err
}

// Plan says what Start would do, with a diff for each object. It writes nothing and starts no engine.
// Beside a [*RefusedError], the plan has the changes that could be worked out.
func (c *Client) Plan(ctx context.Context, spec release.Spec) (release.Plan, error) {
	controller, request, err := c.load(ctx, spec)
	if err != nil {
		return release.Plan{}, translate(err)
	}
	plan, err := controller.Plan(ctx, request)
	return plan, translate(err)
}

// load checks a spec, and reads its source and values.
func (c *Client) load(ctx context.Context, spec release.Spec) (runs.Controller, runs.StartRequest, error) {
	spec.Namespace = cmp.Or(spec.Namespace, c.namespace)
	request := runs.StartRequest{Spec: spec, AskedAt: time.Now()}
	if err := cmp.Or(spec.Validate(), verifyfile.Check(spec.Verification)); err != nil {
		return c.runs, request, &runs.RefusedError{Message: err.Error()}
	}
	if spec.Operation == release.Rollback || spec.Operation == release.Uninstall {
		return c.runs, request, nil
	}
	controller, err := c.controllerFor(spec.PostRenderer, spec.PostRendererArgs)
	if err != nil {
		return controller, request, err
	}
	fetched, err := c.config.loader().Load(ctx, spec.Source)
	if err != nil {
		return controller, request, err
	}
	request.Input, err = source.Input(ctx, controller.Cluster, fetched, spec)
	return controller, request, err
}

// controllerFor gives a run with a post-renderer this process's environment, among its credentials.
func (c *Client) controllerFor(postRenderer string, args []string) (runs.Controller, error) {
	if postRenderer == "" {
		return c.runs, nil
	}
	if c.config.NoPlugins {
		return c.runs, &runs.RefusedError{Message: "the run has a post-renderer, and no program is run here; " +
			"use belay fix on a machine that has it"}
	}
	credentials := c.runs.Cluster.Caller.WithEnvironment()
	credentials.PostRendererArgs = slices.Clone(args)
	controller := c.runs
	var err error
	controller.Cluster, err = credentials.Connect()
	return controller, err
}

// resolve fills in the namespace, and refuses names that no release can have.
func (c *Client) resolve(namespace, name string) (string, error) {
	spec := release.Spec{Operation: release.Uninstall, Release: name, Namespace: cmp.Or(namespace, c.namespace)}
	if err := spec.Validate(); err != nil {
		return "", &RefusedError{err.Error()}
	}
	return spec.Namespace, nil
}

// Status reads a release's status from the cluster. Like History and List, it starts no engine.
func (c *Client) Status(ctx context.Context, namespace, name string) (release.Status, error) {
	namespace, err := c.resolve(namespace, name)
	if err != nil {
		return release.Status{}, err
	}
	status, err := releases.Reader{Runs: c.runs}.Status(ctx, namespace, name)
	return status, translate(err)
}

// RevealLogs puts into a status the [release.Log.Restricted] logs that this client's own account may read from their
// pods. Such a log may have secrets in it, so do not pass the status on.
func (c *Client) RevealLogs(ctx context.Context, status *release.Status) {
	secrets.Reveal(status, func(namespace, pod string) bool { return c.runs.Cluster.MayReadLog(ctx, namespace, pod) })
}

// History lists a release's revisions, oldest first, with their decisions.
func (c *Client) History(ctx context.Context, namespace, name string) ([]release.Revision, error) {
	namespace, err := c.resolve(namespace, name)
	if err != nil {
		return nil, err
	}
	history, err := releases.Reader{Runs: c.runs}.History(ctx, namespace, name)
	return history, translate(err)
}

// AllNamespaces makes List look everywhere.
const AllNamespaces = "*"

// List lists the newest revision of each release, Helm's included.
func (c *Client) List(ctx context.Context, namespace string) ([]release.Revision, error) {
	lines, err := releases.Reader{Runs: c.runs}.List(ctx, c.scope(namespace), c.rows)
	return lines, translate(err)
}

// NamespacesOf lists the namespaces that have a release of that name. It needs the right to list all Secrets.
func (c *Client) NamespacesOf(ctx context.Context, name string) ([]string, error) {
	if _, err := c.resolve("", name); err != nil {
		return nil, err
	}
	namespaces, err := releases.Reader{Runs: c.runs}.NamespacesOf(ctx, name)
	return namespaces, translate(err)
}

// scope is the namespace to list, or empty for all.
func (c *Client) scope(namespace string) string {
	if namespace == AllNamespaces {
		return ""
	}
	return cmp.Or(namespace, c.namespace)
}

// Watch finds a release's newest run, to follow it.
func (c *Client) Watch(ctx context.Context, namespace, name string) (*Run, error) {
	namespace, err := c.resolve(namespace, name)
	if err != nil {
		return nil, err
	}
	return wrap(c.runs.Find(ctx, namespace, name))
}

// UI returns the address of the embedded engine's web UI, with its token, and gives the engine this client's
// credentials for what is done there. Given a release, it leads to its run, and first takes over one that is held
// elsewhere.
func (c *Client) UI(ctx context.Context, namespace, name string) (string, error) {
	conn, err := c.runs.Temporal.Connect(ctx)
	if err != nil {
		return "", err
	}
	if err := conn.OpenUI(c.runs.Cluster.CredentialsFor(c.runs.Cluster.ID(ctx))); err != nil {
		return "", err
	}
	if name == "" {
		return conn.UIAddress(""), nil
	}
	namespace, err = c.resolve(namespace, name)
	if err != nil {
		return "", err
	}
	path, err := c.runs.UIPath(ctx, namespace, name)
	if err != nil {
		return "", translate(err)
	}
	return conn.UIAddress(path), nil
}
