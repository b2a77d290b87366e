package activities

import (
	"log/slog"
	"time"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/release"
)

// environment is what the activities need from the process that runs them: the embedded engine or a production worker.
type environment interface {
	// Cluster connects as a run in the namespace: with the credentials that its lease names, or with the worker's own.
	Cluster(namespace string, lease run.Lease) (*kube.Cluster, error)
	Logger() *slog.Logger
	// RunLink leads a person from a notification to the run, and Webhook is told of runs that name none.
	RunLink(status release.Status) string
	Webhook() release.Webhook
	// StepEnded and Announced feed metrics.
	StepEnded(kind run.Kind, result run.Result, took time.Duration)
	Announced(status release.Status)
}
