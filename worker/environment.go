package worker

import (
	"context"
	"fmt"
	"log/slog"
	"math"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"k8s.io/client-go/rest"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/temporal/connection"
	"github.com/belay/belay/release"
)

const probeTimeout = 3 * time.Second

// environment runs every run with the worker's own credentials. Nothing in a run's input can choose others.
type environment struct {
	config Config
	conn   *connection.Conn
	logger *slog.Logger

	registry *prometheus.Registry
	holds    *prometheus.CounterVec
	endings  *prometheus.CounterVec
	steps    *prometheus.HistogramVec

	mu       sync.Mutex
	clusters map[string]*kube.Cluster
}

func newEnvironment(config Config, conn *connection.Conn, logger *slog.Logger) *environment {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	metrics := promauto.With(registry)
	e := &environment{
		config: config, conn: conn, logger: logger, registry: registry, clusters: map[string]*kube.Cluster{},
		holds:   metrics.NewCounterVec(prometheus.CounterOpts{Name: "belay_holds_total", Help: "Holds, by cause."}, []string{"reason"}),
		endings: metrics.NewCounterVec(prometheus.CounterOpts{Name: "belay_runs_ended_total", Help: "Runs that ended, by phase."}, []string{"phase"}),
		steps: metrics.NewHistogramVec(prometheus.HistogramOpts{
			Name: "belay_step_duration_seconds", Help: "How long steps took.", Buckets: prometheus.ExponentialBuckets(0.05, 3, 10),
		}, []string{"kind", "verdict"}),
	}
	for _, phase := range []release.Phase{release.Running, release.Retrying, release.AwaitingApproval, release.Paused} {
		options := prometheus.GaugeOpts{Name: "belay_runs", Help: "Open runs on the task queue, by phase.", ConstLabels: prometheus.Labels{"phase": string(phase)}}
		metrics.NewGaugeFunc(options, func() float64 { return e.count(phase) })
	}
	return e
}

func (e *environment) count(phase release.Phase) float64 {
	ctx, cancel := context.WithTimeout(context.Background(), probeTimeout)
	defer cancel()
	counted, err := e.conn.CountWorkflow(ctx, &workflowservice.CountWorkflowExecutionsRequest{
		Query: fmt.Sprintf(`ExecutionStatus = "Running" AND TaskQueue = %q AND %s = %q`, e.conn.TaskQueue, run.AttributePhase, phase),
	})
	if err != nil {
		return math.NaN()
	}
	return float64(counted.GetCount())
}

func (e *environment) Cluster(namespace string, _ run.Claim) (*kube.Cluster, error) {
	var user string
	if e.config.ServiceAccount != "" {
		user = "system:serviceaccount:" + namespace + ":" + e.config.ServiceAccount
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.clusters[user] == nil {
		config := rest.CopyConfig(e.config.Cluster)
		if user != "" {
			config.Impersonate = rest.ImpersonationConfig{UserName: user}
		}
		cluster, err := kube.Connect(config)
		if err != nil {
			return nil, err
		}
		cluster.Inside, e.clusters[user] = e.config.InCluster, cluster
	}
	return e.clusters[user], nil
}

func (e *environment) Link(status release.Status) string {
	if e.config.UIURL == "" {
		return fmt.Sprintf("belay status %s -n %s", status.Release, status.Namespace)
	}
	return strings.TrimSuffix(e.config.UIURL, "/") + "/namespaces/" + url.PathEscape(e.conn.Namespace) + "/workflows/" + url.PathEscape(status.WorkflowID)
}

func (e *environment) Logger() *slog.Logger { return e.logger }

func (e *environment) Webhook() release.Webhook { return e.config.Notify }

func (e *environment) StepEnded(kind run.Kind, verdict run.Verdict, took time.Duration) {
	e.steps.WithLabelValues(string(kind), string(verdict)).Observe(took.Seconds())
}

func (e *environment) Announced(status release.Status) {
	var reason string
	if status.Cause != nil {
		reason = status.Cause.Reason
	}
	if status.Phase.Held() {
		e.holds.WithLabelValues(reason).Inc()
	} else {
		e.endings.WithLabelValues(string(status.Phase)).Inc()
	}
	e.logger.Info("Run "+string(status.Phase), "release", status.Release, "namespace", status.Namespace, "revision", status.Revision, "reason", reason)
}

func (e *environment) routes() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(e.registry, promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), probeTimeout)
		defer cancel()
		if _, err := e.conn.CheckHealth(ctx, &client.CheckHealthRequest{}); err != nil {
			http.Error(w, "Temporal cannot be reached", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	return mux
}
