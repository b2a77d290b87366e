package service

import (
	"context"
	"fmt"
	"log/slog"
	"math"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"go.temporal.io/api/workflowservice/v1"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/temporal/connection"
	"github.com/belay/belay/internal/util/logs"
	"github.com/belay/belay/release"
)

// countLifetime keeps scrapes from using up Temporal Cloud's 30 visibility calls a second, which a namespace shares.
const countLifetime = 15 * time.Second

// ProbeTimeout limits the calls to Temporal that a readiness probe or a scrape waits for.
const ProbeTimeout = 3 * time.Second

// metrics are about the runs that this process carries out.
type metrics struct {
	holds   *prometheus.CounterVec
	endings *prometheus.CounterVec
	steps   *prometheus.HistogramVec
}

func newMetrics(conn *connection.Conn, logger *slog.Logger, registry prometheus.Registerer) *metrics {
	factory := promauto.With(registry)

	for _, phase := range []release.Phase{release.Running, release.Retrying, release.AwaitingApproval, release.Paused} {
		options := prometheus.GaugeOpts{
			Name:        "belay_runs",
			Help:        "Open runs on the task queue, by phase.",
			ConstLabels: prometheus.Labels{"phase": string(phase)},
		}
		factory.NewGaugeFunc(options, cached(countLifetime, func() float64 {
			return countRuns(logs.Into(context.Background(), logger), conn, phase)
		}))
	}
	return &metrics{
		holds: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "belay_holds_total",
			Help: "Holds, by cause.",
		}, []string{"reason"}),
		endings: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "belay_runs_ended_total",
			Help: "Runs that ended, by phase.",
		}, []string{"phase"}),
		steps: factory.NewHistogramVec(prometheus.HistogramOpts{
			Name:    "belay_step_duration_seconds",
			Help:    "How long steps took.",
			Buckets: prometheus.ExponentialBuckets(0.05, 3, 10),
		}, []string{"kind", "verdict"}),
	}
}

// cached reads a value at most once in its lifetime.
func cached(lifetime time.Duration, read func() float64) func() float64 {
	var mu sync.Mutex
	var value float64
	var expires time.Time
	return func() float64 {
		mu.Lock()
		defer mu.Unlock()
		if time.Now().After(expires) {
			value = read()
			expires = time.Now().Add(lifetime)
		}
		return value
	}
}

// countRuns is the number of the task queue's open runs in the phase, or NaN if Temporal does not answer.
func countRuns(ctx context.Context, conn *connection.Conn, phase release.Phase) float64 {
	ctx, cancel := context.WithTimeout(ctx, ProbeTimeout)
	defer cancel()
	query := fmt.Sprintf(`ExecutionStatus = "Running" AND TaskQueue = %q AND %s = %q`,
		conn.TaskQueue, run.AttributePhase, phase)
	counted, err := conn.CountWorkflow(ctx, &workflowservice.CountWorkflowExecutionsRequest{Query: query})
	if err != nil {
		logs.Dropped(ctx, "counting open runs", err)
		return math.NaN()
	}
	return float64(counted.GetCount())
}
