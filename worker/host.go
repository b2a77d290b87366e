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

	"github.com/belay/belay/internal/home"
	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/link"
	"github.com/belay/belay/internal/run"
	"github.com/belay/belay/release"
)

const probeTimeout = 3 * time.Second

// workerHost runs every run with the worker's own credentials. Nothing in a run's input can choose others.
type workerHost struct {
	config Config
	conn   *link.Conn
	logger *slog.Logger

	registry *prometheus.Registry
	holds    *prometheus.CounterVec
	endings  *prometheus.CounterVec
	steps    *prometheus.HistogramVec

	mu       sync.Mutex
	clusters map[string]*kube.Cluster
}

func newHost(config Config, conn *link.Conn, logger *slog.Logger) *workerHost {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	metrics := promauto.With(registry)
	h := &workerHost{
		config: config, conn: conn, logger: logger, registry: registry, clusters: map[string]*kube.Cluster{},
		holds:   metrics.NewCounterVec(prometheus.CounterOpts{Name: "belay_holds_total", Help: "Holds, by cause."}, []string{"reason"}),
		endings: metrics.NewCounterVec(prometheus.CounterOpts{Name: "belay_runs_ended_total", Help: "Runs that ended, by phase."}, []string{"phase"}),
		steps: metrics.NewHistogramVec(prometheus.HistogramOpts{
			Name: "belay_step_duration_seconds", Help: "How long steps took.", Buckets: prometheus.ExponentialBuckets(0.05, 3, 10),
		}, []string{"kind", "verdict"}),
	}
	for _, phase := range []release.Phase{release.Running, release.Retrying, release.AwaitingApproval, release.Paused} {
		options := prometheus.GaugeOpts{Name: "belay_runs", Help: "Open runs on the task queue, by phase.", ConstLabels: prometheus.Labels{"phase": string(phase)}}
		metrics.NewGaugeFunc(options, func() float64 { return h.count(phase) })
	}
	return h
}

func (h *workerHost) count(phase release.Phase) float64 {
	ctx, cancel := context.WithTimeout(context.Background(), probeTimeout)
	defer cancel()
	counted, err := h.conn.CountWorkflow(ctx, &workflowservice.CountWorkflowExecutionsRequest{
		Query: fmt.Sprintf(`ExecutionStatus = "Running" AND TaskQueue = %q AND %s = %q`, h.conn.TaskQueue, run.AttributePhase, phase),
	})
	if err != nil {
		return math.NaN()
	}
	return float64(counted.GetCount())
}

func (h *workerHost) Cluster(state run.State) (*kube.Cluster, error) {
	var user string
	if h.config.ServiceAccount != "" {
		user = "system:serviceaccount:" + state.Namespace + ":" + h.config.ServiceAccount
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.clusters[user] == nil {
		config := rest.CopyConfig(h.config.Cluster)
		if user != "" {
			config.Impersonate = rest.ImpersonationConfig{UserName: user}
		}
		cluster, err := kube.Connect(config)
		if err != nil {
			return nil, err
		}
		cluster.Inside, h.clusters[user] = h.config.InCluster, cluster
	}
	return h.clusters[user], nil
}

func (h *workerHost) Link(state run.State) string {
	if h.config.UIURL == "" {
		return fmt.Sprintf("belay status %s -n %s", state.Release, state.Namespace)
	}
	return strings.TrimSuffix(h.config.UIURL, "/") + "/namespaces/" + url.PathEscape(h.conn.Namespace) + "/workflows/" + url.PathEscape(state.Claim.WorkflowID)
}

func (*workerHost) Home() home.Home { return "" }

func (h *workerHost) Webhook() release.Webhook { return h.config.Notify }

func (h *workerHost) StepEnded(kind run.Kind, verdict run.Verdict, took time.Duration) {
	h.steps.WithLabelValues(string(kind), string(verdict)).Observe(took.Seconds())
}

func (h *workerHost) Announced(status release.Status) {
	var reason string
	if status.Cause != nil {
		reason = status.Cause.Reason
	}
	if status.Phase.Held() {
		h.holds.WithLabelValues(reason).Inc()
	} else {
		h.endings.WithLabelValues(string(status.Phase)).Inc()
	}
	h.logger.Info("Run "+string(status.Phase), "release", status.Release, "namespace", status.Namespace, "revision", status.Revision, "reason", reason)
}

func (h *workerHost) routes() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(h.registry, promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), probeTimeout)
		defer cancel()
		if _, err := h.conn.CheckHealth(ctx, &client.CheckHealthRequest{}); err != nil {
			http.Error(w, "Temporal cannot be reached", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	return mux
}
