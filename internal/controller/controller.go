// Package controller deploys what BelayReleases ask for. It has no rules of its own about runs: package resource works
// out the state of a release, and package converge acts on that state.
//
//	controller.go    the manager, and what a process keeps between passes
//	temporal.go      the worker that carries the runs out, as each resource's service account
//	pass.go          one reconciliation of one resource, which is called a pass
//	deploy.go        deploying a release; dependencies.go, slots.go and freeze.go say when
//	deployed.go      health and drift
//	deletion.go      the finalizer
//	report.go        what a pass has found, and status.go the status that comes of it
//	reminders.go     package remind, for all releases in its scope
//	charts.go        fetching, in the background
//	watches.go       noticing changes to what a resource refers to
//
// What it keeps in memory is only a cache, so it can be killed at any time.
package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"go.temporal.io/sdk/client"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	kubeclient "sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/belay/belay/api/v1alpha1"
	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/resource"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/internal/service"
	"github.com/belay/belay/internal/temporal/connection"
	"github.com/belay/belay/internal/util/logs"
	"github.com/belay/belay/release"
)

// Config configures the controller.
type Config struct {
	Cluster *rest.Config
	// InCluster is set if the controller can reach the cluster's Services directly.
	InCluster bool
	// Namespaces are those whose resources it acts on. None means all.
	Namespaces []string
	// OwnNamespace is where it notes the reminders that it has sent. With ElectsLeader, its lease is there too.
	OwnNamespace string
	ElectsLeader bool
	// RemindersAccount is the service account of that namespace with which it finds what to remind people of. If it is
	// empty, it uses its own.
	RemindersAccount string
	// Concurrent is how many runs begin at once.
	Concurrent int
	// Listen is the address for /healthz, /readyz and /metrics. Empty serves none.
	Listen string

	// Embed, if set, runs the embedded engine. Otherwise Temporal and TaskQueue name an external one.
	Embed     func(context.Context, func(context.Context, *connection.Conn) error) error
	Temporal  client.Options
	TaskQueue string
	// UIURL is the address of an external Temporal's web UI, and Notify is told of each hold and ending.
	UIURL  string
	Notify release.Webhook
	Logger *slog.Logger
}

// name is that of the lease and of the task queue. Controllers of different namespaces share neither.
func (c Config) name() string {
	if len(c.Namespaces) == 0 {
		return "belay-controller"
	}
	return fmt.Sprintf("belay-controller-%.8s", manifest.Digest(slices.Sorted(slices.Values(c.Namespaces))))
}

const (
	// passTimeout allows for a fix or a plan whose templates take as long as they may.
	passTimeout = 3 * time.Minute
	// sparePasses keep the statuses current while each of the concurrent runs is being started.
	sparePasses = 12
)

// reconciler is the controller's one process.
type reconciler struct {
	config Config
	// cached reads resources from the manager's cache, and writes them. live reads from the API server.
	cached   kubeclient.Client
	live     kubeclient.Reader
	recorder events.EventRecorder
	// own is the cluster as the controller's own account, whose name is ownName. That never acts on a release.
	own      *kube.Cluster
	ownName  string
	accounts *service.Accounts
	// named has each service account that a resource has named since the process began, by its user name.
	named sync.Map

	// working is closed once the worker runs, and conn and env are set.
	working chan struct{}
	conn    *connection.Conn
	env     *service.Environment

	// These are made when the queue of passes starts.
	queue   workqueue.TypedRateLimitingInterface[reconcile.Request]
	charts  *charts
	watches *watches
	slots   *slots
	// memos has a *memo for each resource.Key.
	memos sync.Map
}

// Run works until ctx ends, or until this replica is no longer the leader.
func Run(ctx context.Context, config Config) error {
	ctx = logs.Into(ctx, config.Logger)
	ctrllog.SetLogger(logr.FromSlogHandler(config.Logger.Handler()))
	own, err := kube.Connect(config.Cluster)
	if err != nil {
		return err
	}
	own.InCluster = config.InCluster
	if err := checkCRD(ctx, own); err != nil {
		return err
	}
	mgr, err := newManager(config)
	if err != nil {
		return err
	}
	r := &reconciler{
		config:   config,
		cached:   mgr.GetClient(),
		live:     mgr.GetAPIReader(),
		recorder: mgr.GetEventRecorder("belay"),
		own:      own,
		accounts: service.NewAccounts(own),
		working:  make(chan struct{}),
	}
	var isConfirmed bool
	if r.ownName, isConfirmed = own.Whoami(ctx); !isConfirmed {
		return errors.New("the cluster does not say which account the controller has; " +
			"it needs Kubernetes 1.28 or later")
	}
	if err := r.register(ctx, mgr); err != nil {
		return err
	}
	return mgr.Start(ctx)
}

func checkCRD(ctx context.Context, cluster *kube.Cluster) error {
	catalog, err := cluster.Discover(ctx)
	if err != nil {
		return err
	}
	kind := object.Ref{APIVersion: v1alpha1.GroupVersion.String(), Kind: v1alpha1.Kind}
	if _, isServed := catalog.Find(kind); !isServed {
		return errors.New("the cluster has no BelayRelease CRD; install Belay's chart, or apply deploy/chart/crds")
	}
	return nil
}

func newManager(config Config) (manager.Manager, error) {
	scheme := runtime.NewScheme()
	if err := v1alpha1.AddToScheme(scheme); err != nil {
		return nil, err
	}
	options := manager.Options{
		Scheme: scheme,
		Cache:  cache.Options{DefaultTransform: cache.TransformStripManagedFields()},
		Metrics: metricsserver.Options{
			BindAddress: cmp.Or(config.Listen, "0"),
			// A replica that is not the leader is ready too, or a rolling update could never finish.
			ExtraHandlers: map[string]http.Handler{
				"/healthz": healthz.CheckHandler{Checker: healthz.Ping},
				"/readyz":  healthz.CheckHandler{Checker: healthz.Ping},
			},
		},
		LeaderElection:                config.ElectsLeader,
		LeaderElectionNamespace:       config.OwnNamespace,
		LeaderElectionID:              config.name(),
		LeaderElectionReleaseOnCancel: true,
	}
	if len(config.Namespaces) > 0 {
		options.Cache.DefaultNamespaces = map[string]cache.Config{}
		for _, namespace := range config.Namespaces {
			options.Cache.DefaultNamespaces[namespace] = cache.Config{}
		}
	}
	cluster := rest.CopyConfig(config.Cluster)
	cluster.QPS = cmp.Or(cluster.QPS, -1)
	return manager.New(cluster, options)
}

// register adds all that the leader does.
func (r *reconciler) register(ctx context.Context, mgr manager.Manager) error {
	err := errors.Join(
		mgr.GetFieldIndexer().IndexField(ctx, &v1alpha1.BelayRelease{}, dependsOnIndex, indexDependencies),
		mgr.Add(manager.RunnableFunc(r.runTemporal)),
		mgr.Add(manager.RunnableFunc(r.remind)),
		mgr.Add(manager.RunnableFunc(r.watchFreezes)),
		metrics.Registry.Register(releaseMetrics{r}))
	if err != nil {
		return err
	}
	askedForMore := predicate.Or(predicate.GenerationChangedPredicate{}, predicate.AnnotationChangedPredicate{})
	return builder.ControllerManagedBy(mgr).
		For(&v1alpha1.BelayRelease{}, builder.WithPredicates(askedForMore)).
		Watches(&v1alpha1.BelayRelease{}, handler.EnqueueRequestsFromMapFunc(r.neighbours),
			builder.WithPredicates(predicate.Funcs{UpdateFunc: concernsNeighbours})).
		WatchesRawSource(source.Func(r.startHelpers)).
		WithOptions(controller.Options{
			MaxConcurrentReconciles: r.config.Concurrent + sparePasses,
			ReconciliationTimeout:   passTimeout,
		}).
		Complete(r)
}

// startHelpers makes the parts that ask for passes by themselves.
func (r *reconciler) startHelpers(
	ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request],
) error {
	r.queue = queue
	r.charts = newCharts(ctx, r.wake)
	r.watches = newWatches(ctx, r.wakeForChange)
	r.slots = newSlots(r.config.Concurrent, r.wake)
	return nil
}

func (r *reconciler) wake(key resource.Key) { r.queue.Add(reconcile.Request{NamespacedName: key}) }

// forget drops all that is kept for a resource that is gone.
func (r *reconciler) forget(key resource.Key) {
	r.memos.Delete(key)
	r.charts.forget(key)
	r.watches.subscribe(key, nil, nil)
	r.slots.release(key)
}
