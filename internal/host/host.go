// Package host is the seam between the activities and the two places that run them: the embedded engine and a production worker.
package host

import (
	"time"

	"github.com/belay/belay/internal/home"
	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/run"
	"github.com/belay/belay/release"
)

// Host is what the activities need from the process around them.
type Host interface {
	// Cluster connects as the run: with its caller's credentials, or with the worker's own.
	Cluster(state run.State) (*kube.Cluster, error)
	// Home is the embedded engine's folder, where fleets keep their input. A production worker has none.
	Home() home.Home
	// Link leads a person from a notification to the run, and Webhook is told of runs that name none.
	Link(state run.State) string
	Webhook() release.Webhook
	// StepEnded and Announced feed metrics.
	StepEnded(kind run.Kind, verdict run.Verdict, took time.Duration)
	Announced(status release.Status)
}
