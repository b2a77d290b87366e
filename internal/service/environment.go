// Package service has what a worker and the controller share. Both carry out runs with their own credentials, and not
// with those of a caller.
package service

import (
	"fmt"
	"log/slog"
	"net/url"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/temporal/connection"
	"github.com/belay/belay/release"
)

// Config configures an Environment.
type Config struct {
	// Reach connects as a run in the namespace.
	Reach func(namespace string, lease run.Lease) (*kube.Cluster, error)
	// UIURL is the address of Temporal's web UI, and Notify is told of the runs that name no webhook of their own.
	UIURL  string
	Notify release.Webhook
	Logger *slog.Logger
	// Metrics takes those of the runs.
	Metrics prometheus.Registerer
}

// Environment is what the activities need from their process.
type Environment struct {
	config  Config
	conn    *connection.Conn
	metrics *metrics
}

// NewEnvironment also registers the metrics.
func NewEnvironment(conn *connection.Conn, config Config) *Environment {
	return &Environment{config: config, conn: conn, metrics: newMetrics(conn, config.Logger, config.Metrics)}
}

// Cluster connects as a run in the namespace.
func (e *Environment) Cluster(namespace string, lease run.Lease) (*kube.Cluster, error) {
	return e.config.Reach(namespace, lease)
}

// RunLink leads a person to the run, by Temporal's web UI or else by a command.
func (e *Environment) RunLink(status release.Status) string {
	if e.config.UIURL == "" {
		return fmt.Sprintf("belay status %s -n %s", status.Release, status.Namespace)
	}
	return connection.WorkflowsPage(e.config.UIURL, e.conn.Namespace) + "/" + url.PathEscape(status.WorkflowID)
}

// Logger is the process's own.
func (e *Environment) Logger() *slog.Logger { return e.config.Logger }

// Webhook is told of the runs that name none.
func (e *Environment) Webhook() release.Webhook { return e.config.Notify }

// StepEnded feeds the metrics.
func (e *Environment) StepEnded(kind run.Kind, result run.Result, took time.Duration) {
	e.metrics.steps.WithLabelValues(string(kind), string(result)).Observe(took.Seconds())
}

// Announced feeds the metrics, and logs the hold or the ending.
func (e *Environment) Announced(status release.Status) {
	var reason string
	if status.Cause != nil {
		reason = status.Cause.Reason
	}
	if status.Phase.Held() {
		e.metrics.holds.WithLabelValues(reason).Inc()
	} else {
		e.metrics.endings.WithLabelValues(string(status.Phase)).Inc()
	}
	e.config.Logger.Info("Run "+string(status.Phase),
		"release", status.Release, "namespace", status.Namespace, "revision", status.Revision, "reason", reason)
}
