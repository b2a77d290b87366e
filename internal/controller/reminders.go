package controller

import (
	"cmp"
	"context"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/remind"
	"github.com/belay/belay/internal/util/logs"
)

// remind sends the reminders of the cluster's policy, for as long as this replica is the leader.
func (r *reconciler) remind(ctx context.Context) (err error) {
	reader := r.own
	if r.config.RemindersAccount != "" {
		if reader, err = r.own.As(r.config.remindersUser()); err != nil {
			return err
		}
	}
	ledger := remind.Ledger{
		Cluster:   r.own,
		Namespace: r.config.OwnNamespace,
		Name:      cmp.Or(r.config.RemindersAccount, r.config.name()+"-reminders"),
	}
	failures := promauto.With(metrics.Registry).NewCounter(prometheus.CounterOpts{
		Name: "belay_reminder_failures_total",
		Help: "Times that reminders could not be worked out or delivered.",
	})
	remind.Reminder{
		Cluster:    reader,
		Namespaces: r.config.Namespaces,
		Webhook:    r.config.Notify,
		Sent:       ledger,
		OnFailure:  failures.Inc,
	}.Run(logs.Into(ctx, r.config.Logger))
	return nil
}

func (c Config) remindersUser() string {
	return kube.ServiceAccountUser(c.OwnNamespace, c.RemindersAccount)
}
