package console

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/belay/belay/api/v1alpha1"
	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/util/logs"
	"github.com/belay/belay/internal/util/parallel"
	"github.com/belay/belay/release"
	"github.com/belay/belay/starter"
)

const (
	// mostRows keeps the page light. The search reaches the rest.
	mostRows = 200
	// listTimeout keeps one cluster that is away from hiding the others.
	listTimeout = 15 * time.Second
)

type overview struct {
	Search string
	// Needs wait for this visitor, and Others for someone else. Both are oldest first.
	Needs, Others []row
	// Rows are the first of all that Match the search.
	Rows  []row
	Match int
	// Unread says which clusters could not be listed, and why.
	Unread []string
}

func showOverview(v *visit) error {
	page := overview{Search: strings.TrimSpace(v.r.Form.Get("q"))}
	all, unread, err := inEachCluster(v, v.rowsOf)
	if err == nil {
		all, err = visible(v, all, row.namespace)
	}
	if err == nil {
		page.Needs, page.Others, err = v.sortWaiting(all)
	}
	if err != nil {
		return err
	}
	page.Unread = unread
	page.Rows = slices.DeleteFunc(all, func(one row) bool { return !one.matches(page.Search) })
	page.Match = len(page.Rows)
	page.Rows = page.Rows[:min(page.Match, mostRows)]
	title := "Overview"
	if len(page.Needs) > 0 {
		title = fmt.Sprintf("(%d) Needs you", len(page.Needs))
	}
	v.render(http.StatusOK, "overview", title, page)
	return nil
}

// inEachCluster gathers what could be read, and words why the rest could not. It fails only if the visitor has gone.
func inEachCluster[T any](
	v *visit, read func(context.Context, *Cluster) ([]T, error),
) (all []T, unread []string, _ error) {
	found := make([][]T, len(v.Clusters))
	troubles := make([]error, len(v.Clusters))
	_ = parallel.Each(v.Clusters, func(i int, cluster *Cluster) error { // each keeps its own error
		ctx, cancel := context.WithTimeout(kube.FromCache(v.ctx), listTimeout)
		defer cancel()
		found[i], troubles[i] = read(ctx, cluster)
		return nil
	})
	for i, err := range troubles {
		if err != nil {
			unread = append(unread, v.unread(cmp.Or(v.Clusters[i].name, "The cluster"), err))
		}
	}
	return slices.Concat(found...), unread, v.r.Context().Err()
}

// sortWaiting tells what the visitor can move on from what waits for someone else.
func (v *visit) sortWaiting(rows []row) (needs, others []row, _ error) {
	waiting := slices.DeleteFunc(slices.Clone(rows), func(one row) bool { return one.needs == "" })
	slices.SortStableFunc(waiting, func(a, b row) int { return a.Since.Compare(b.Since) })
	may := map[Verb]func(namespace string) bool{}
	for _, one := range waiting {
		if may[one.needs] == nil {
			var err error
			if may[one.needs], err = allowedIn(v, one.needs, waiting, row.namespace); err != nil {
				return nil, nil, err
			}
		}
		if may[one.needs](one.namespace()) && (one.needs != Approve || !v.isAmong(one.barred)) {
			needs = append(needs, one)
		} else {
			others = append(others, one)
		}
	}
	return needs, others, nil
}

// rowsOf lists a cluster's plans, fleets and releases, as far as they can be read.
func (v *visit) rowsOf(ctx context.Context, cluster *Cluster) ([]row, error) {
	listPlans := parallel.Begin(func() ([]row, error) { return v.plansOf(ctx, cluster) })
	listFleets := parallel.Begin(func() ([]release.FleetRollout, error) {
		return cluster.fleetsInEachNamespace(ctx, (*starter.Fleets).List)
	})
	listResources := parallel.Begin(func() ([]v1alpha1.BelayRelease, error) {
		return inEachNamespace(ctx, cluster,
			func(client *starter.Client, ctx context.Context, namespace string) ([]v1alpha1.BelayRelease, error) {
				return client.Resources(ctx, namespace, "")
			})
	})
	releases, err := inEachNamespace(ctx, cluster, (*starter.Client).List)
	rows, plansErr := listPlans()
	fleets, fleetsErr := listFleets()
	for _, one := range fleets {
		if run.PageNamespace(one.Home) != "" || cluster == v.Clusters[0] { // an external Temporal is everyone's
			rows = append(rows, fleetRow(one))
		}
	}
	for _, one := range releases {
		rows = append(rows, releaseRow(one))
	}
	resources, resourcesErr := listResources()
	if apierrors.IsForbidden(resourcesErr) { // which is also the answer in a cluster that has no such kind
		resourcesErr = nil
	}
	rows = withResources(rows, resources)
	for i := range rows {
		rows[i].Cluster, rows[i].Context = v.contextOf(cluster), v.contextOf(cluster)
	}
	return rows, cmp.Or(err, plansErr, fleetsErr, resourcesErr)
}

// contextOf is empty if there is only one cluster.
func (v *visit) contextOf(cluster *Cluster) string {
	if len(v.Clusters) == 1 {
		return ""
	}
	return cluster.name
}

// plansOf names only the releases that the visitor may see.
func (v *visit) plansOf(ctx context.Context, cluster *Cluster) ([]row, error) {
	parts, listErr := inEachNamespace(ctx, cluster, (*starter.Client).Proposals)
	parts, err := visible(v, parts, func(part release.ProposedRelease) string { return part.Namespace })
	client, clientErr := cluster.own.releases()
	if len(parts) == 0 || err != nil || clientErr != nil {
		return nil, cmp.Or(listErr, err, clientErr)
	}
	needsSecond, err := client.NeedsSecondPerson(ctx)
	logs.Dropped(ctx, "reading the cluster's policy", err) // an approval reads it again
	return setRows(parts, needsSecond), listErr
}

// WarmUp reads each release once, so that the first visitor does not wait for that.
func (c *Console) WarmUp(ctx context.Context) {
	for _, cluster := range c.Clusters {
		_, err := inEachNamespace(kube.FromCache(ctx), cluster, (*starter.Client).List)
		logs.Dropped(logs.Into(ctx, c.Logger), "listing releases", err)
	}
}
