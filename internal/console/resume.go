package console

import (
	"context"
	"time"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/util/logs"
	"github.com/belay/belay/internal/util/parallel"
	"github.com/belay/belay/release"
	"github.com/belay/belay/starter"
)

// A console looks often after its start, since the one that it replaces may still be ending. Later, only its engine can
// have died.
const (
	settlingIn  = 2 * time.Minute
	lookOften   = 3 * time.Second
	lookAtTimes = 30 * time.Second
)

// ResumeOwn continues the runs and the fleets that people have moved through this console, and whose process has gone
// since, until the context ends. Each continues as the deploying account of its namespace, as it did before.
func (c *Console) ResumeOwn(ctx context.Context) {
	if c.HasOwnTemporal { // a restart loses nothing then, and a workflow that has ended was ended by a person
		return
	}
	ctx = logs.Into(ctx, c.Logger)
	for began := time.Now(); ; {
		for _, cluster := range c.Clusters {
			c.resumeIn(ctx, cluster)
		}
		pause := lookAtTimes
		if time.Since(began) < settlingIn {
			pause = lookOften
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

func (c *Console) resumeIn(ctx context.Context, cluster *Cluster) {
	ctx, cancel := context.WithTimeout(ctx, decideTimeout)
	defer cancel()
	runs, err := inEachNamespace(kube.FromCache(ctx), cluster, (*starter.Client).Abandoned)
	logs.Dropped(ctx, "looking for runs to continue", err)
	err = parallel.Each(runs, func(_ int, row release.Revision) error {
		c.Logger.Info("Continuing a run", "namespace", row.Namespace, "name", row.Release)
		client, err := cluster.in(row.Namespace).releases()
		if err != nil {
			return err
		}
		return client.Resume(ctx, row.Namespace, row.Release)
	})
	logs.Dropped(ctx, "continuing a run", err)

	fleets, err := cluster.fleetsInEachNamespace(kube.FromCache(ctx), (*starter.Fleets).Abandoned)
	logs.Dropped(ctx, "looking for fleets to continue", err)
	for _, row := range fleets {
		c.Logger.Info("Continuing a fleet", "namespace", row.Home.Namespace, "name", row.Name)
		logs.Dropped(ctx, "continuing a fleet", cluster.in(row.Home.Namespace).fleets.Resume(ctx, row.Name))
	}
}
