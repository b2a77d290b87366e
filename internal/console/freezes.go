package console

import (
	"cmp"
	"context"
	"net/http"

	"github.com/belay/belay/release"
	"github.com/belay/belay/starter"
)

type freezesPage struct {
	Planned []plannedFreeze
	Own     []ownFreeze
	Unread  []string
}

type plannedFreeze struct {
	release.PlannedFreeze
	Cluster string
}

type ownFreeze struct {
	release.Freeze
	At place
}

// showFreezes shows the policy's to everyone, since every account in the cluster may read that.
func showFreezes(v *visit) error {
	readPlanned := func(ctx context.Context, cluster *Cluster) (planned []plannedFreeze, _ error) {
		client, err := cluster.own.releases()
		if err != nil {
			return nil, err
		}
		found, err := client.PlannedFreezes(ctx, starter.AllNamespaces)
		for _, one := range found {
			planned = append(planned, plannedFreeze{one, v.contextOf(cluster)})
		}
		return planned, err
	}
	readOwn := func(ctx context.Context, cluster *Cluster) (own []ownFreeze, _ error) {
		releases, err := inEachNamespace(ctx, cluster, (*starter.Client).List)
		for _, one := range releases {
			for _, freeze := range one.Freezes {
				at := place{Context: v.contextOf(cluster)}.releaseAt(one.Namespace, one.Release)
				own = append(own, ownFreeze{freeze, at})
			}
		}
		return own, err
	}
	planned, unreadPolicies, plannedErr := inEachCluster(v, readPlanned)
	own, unread, ownErr := inEachCluster(v, readOwn)
	own, err := visible(v, own, func(one ownFreeze) string { return one.At.Namespace })
	if err := cmp.Or(plannedErr, ownErr, err); err != nil {
		return err
	}
	v.render(http.StatusOK, "freezes", "Freezes", freezesPage{planned, own, append(unreadPolicies, unread...)})
	return nil
}
