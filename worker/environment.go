package worker

import (
	"fmt"
	"log/slog"
	"net/url"
	"sync"
	"time"

	"k8s.io/client-go/rest"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/temporal/connection"
	"github.com/belay/belay/release"
)

// environment runs every run with the worker's own credentials. Nothing in a run's input can choose others.
type environment struct {
	config  Config
	conn    *connection.Conn
	logger  *slog.Logger
	metrics *metrics

	mu sync.Mutex
	// clusters has a connection for each impersonated user, and the worker's own under "".
	clusters map[string]*kube.Cluster
}

func newEnvironment(config Config, conn *connection.Conn, logger *slog.Logger) *environment {
	return &environment{
		config:   config,
		conn:     conn,
		logger:   logger,
		metrics:  newMetrics(conn, logger),
		clusters: map[string]*kube.Cluster{},
	}
}

func (e *environment) Cluster(namespace string, _ run.Lease) (*kube.Cluster, error) {
	var user string
	if e.config.ServiceAccount != "" {
		user = kube.ServiceAccountUser(namespace, e.config.ServiceAccount)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if cluster, found := e.clusters[user]; found {
		return cluster, nil
	}
	config := rest.CopyConfig(e.config.Cluster)
	if user != "" {
		config.Impersonate = rest.ImpersonationConfig{UserName: user}
	}
	cluster, err := kube.Connect(config)
	if err != nil {
		return nil, err
	}
	cluster.InCluster = e.config.InCluster
	e.clusters[user] = cluster
	return cluster, nil
}

func (e *environment) RunLink(status release.Status) string {
	if e.config.UIURL == "" {
		return fmt.Sprintf("belay status %s -n %s", status.Release, status.Namespace)
	}
	return connection.WorkflowsPage(e.config.UIURL, e.conn.Namespace) + "/" + url.PathEscape(status.WorkflowID)
}

func (e *environment) Logger() *slog.Logger { return e.logger }

func (e *environment) Webhook() release.Webhook { return e.config.Notify }

func (e *environment) StepEnded(kind run.Kind, result run.Result, took time.Duration) {
	e.metrics.steps.WithLabelValues(string(kind), string(result)).Observe(took.Seconds())
}

func (e *environment) Announced(status release.Status) {
	var reason string
	if status.Cause != nil {
		reason = status.Cause.Reason
	}
	if status.Phase.Held() {
		e.metrics.holds.WithLabelValues(reason).Inc()
	} else {
		e.metrics.endings.WithLabelValues(string(status.Phase)).Inc()
	}
	e.logger.Info("Run "+string(status.Phase),
		"release", status.Release, "namespace", status.Namespace, "revision", status.Revision, "reason", reason)
}
