package controller

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	kubeclient "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/belay/belay/api/v1alpha1"
	"github.com/belay/belay/internal/service"
)

var (
	phaseMetric = prometheus.NewDesc("belay_release_phase",
		"1 for the phase that a BelayRelease is in.", []string{"namespace", "name", "phase"}, nil)
	conditionMetric = prometheus.NewDesc("belay_release_condition",
		"1 if the condition of a BelayRelease is true, and otherwise 0.", []string{"namespace", "name", "type"}, nil)
	holdAgeMetric = prometheus.NewDesc("belay_release_hold_age_seconds",
		"How long the run of a BelayRelease has been waiting for a person.",
		[]string{"namespace", "name", "phase"}, nil)
)

// releaseMetrics reads the statuses at each scrape, so that a deleted resource leaves no series behind. Only the leader
// has any.
type releaseMetrics struct{ *reconciler }

// Describe implements prometheus.Collector.
func (releaseMetrics) Describe(descriptions chan<- *prometheus.Desc) {
	descriptions <- phaseMetric
	descriptions <- conditionMetric
	descriptions <- holdAgeMetric
}

// Collect implements prometheus.Collector.
func (m releaseMetrics) Collect(metrics chan<- prometheus.Metric) {
	select {
	case <-m.working:
	default:
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), service.ProbeTimeout)
	defer cancel()
	var list v1alpha1.BelayReleaseList
	if err := m.cached.List(ctx, &list, kubeclient.UnsafeDisableDeepCopy); err != nil {
		metrics <- prometheus.NewInvalidMetric(phaseMetric, err)
	}
	for _, br := range list.Items {
		gauge := func(description *prometheus.Desc, value float64, label string) {
			labels := []string{br.Namespace, br.Name, label}
			metrics <- prometheus.MustNewConstMetric(description, prometheus.GaugeValue, value, labels...)
		}
		if br.Status.Phase == "" {
			continue
		}
		gauge(phaseMetric, 1, string(br.Status.Phase))
		for _, kind := range []string{v1alpha1.Ready, v1alpha1.Stalled, v1alpha1.Drifted, v1alpha1.Overridden} {
			value := 0.0
			if apimeta.IsStatusConditionTrue(br.Status.Conditions, kind) {
				value = 1
			}
			gauge(conditionMetric, value, kind)
		}
		if hold := br.Status.Hold; hold != nil {
			gauge(holdAgeMetric, time.Since(hold.Since.Time).Seconds(), string(br.Status.Phase))
		}
	}
}
