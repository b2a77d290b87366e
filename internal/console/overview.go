package console

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/words"
	"github.com/belay/belay/internal/util/logs"
	"github.com/belay/belay/internal/util/parallel"
	"github.com/belay/belay/internal/util/text"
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
	// Needs are oldest first. Rows are the first of all that Match the search.
	Needs, Rows []row
	Match       int
	// Unread says which clusters could not be listed, and why.
	Unread []string
}

// row is a release or a fleet.
type row struct {
	place
	// Cluster is empty if there is only one.
	Cluster string
	Badge   badge
	// Version is its revision or its wave.
	Version, Chart, Why string
	// Since is when it was held, or else last changed.
	Since    time.Time
	IsFleet  bool
	needsYou bool
}

func showOverview(v *visit) error {
	page := overview{Search: strings.TrimSpace(v.r.Form.Get("q"))}
	rows := make([][]row, len(v.Clusters))
	troubles := make([]error, len(v.Clusters))
	_ = parallel.Each(v.Clusters, func(i int, cluster *Cluster) error { // each keeps its own error
		rows[i], troubles[i] = v.rowsOf(cluster)
		return nil
	})
	seesAll, err := v.may(Get, "", "")
	if err != nil {
		return err
	}
	for i, err := range troubles {
		if err != nil && !seesAll { // it may name a namespace that the visitor is not to know of
			logs.Dropped(v.ctx, "listing releases", err)
			err = errors.New("the console's log says why")
		}
		if err != nil {
			name := cmp.Or(v.Clusters[i].name, "The cluster")
			page.Unread = append(page.Unread, name+" could not be read in full: "+text.Line(err.Error(), 300))
		}
	}
	all := slices.Concat(rows...)
	if !seesAll {
		all, err = v.visible(all)
	}
	if err != nil {
		return err
	}
	for _, one := range all {
		if one.needsYou {
			page.Needs = append(page.Needs, one)
		}
		if one.matches(page.Search) {
			page.Rows = append(page.Rows, one)
		}
	}
	slices.SortStableFunc(page.Needs, func(a, b row) int { return a.Since.Compare(b.Since) })
	page.Match = len(page.Rows)
	page.Rows = page.Rows[:min(page.Match, mostRows)]
	title := "Overview"
	if len(page.Needs) > 0 {
		title = fmt.Sprintf("(%d) Needs you", len(page.Needs))
	}
	v.render(http.StatusOK, "overview", title, page)
	return nil
}

func (r row) matches(search string) bool {
	all := strings.ToLower(strings.Join([]string{r.Name, r.Namespace, r.Cluster, r.Chart, r.Badge.Text, r.Why}, " "))
	lacks := func(word string) bool { return !strings.Contains(all, word) }
	return !slices.ContainsFunc(strings.Fields(strings.ToLower(search)), lacks)
}

// rowsOf lists a cluster's fleets and releases, as far as they can be read.
func (v *visit) rowsOf(cluster *Cluster) ([]row, error) {
	ctx, cancel := context.WithTimeout(v.ctx, listTimeout)
	defer cancel()
	namespaces := cluster.Only
	if len(namespaces) == 0 {
		namespaces = []string{starter.AllNamespaces}
	}
	found := make([][]row, len(namespaces))
	troubles := make([]error, len(namespaces))
	_ = parallel.Each(namespaces, func(i int, namespace string) error { // each keeps its own error
		found[i], troubles[i] = cluster.rowsIn(ctx, namespace)
		return nil
	})
	var rows []row
	for i := range found {
		for _, one := range found[i] {
			isEverywhere := one.Namespace == "" // as a fleet on an external Temporal is
			if isEverywhere && (i > 0 || cluster != v.Clusters[0]) {
				continue
			}
			if len(v.Clusters) > 1 {
				one.Cluster = cluster.name
				one.Context = cluster.name
			}
			rows = append(rows, one)
		}
	}
	return rows, cmp.Or(troubles...)
}

// rowsIn gives credentials that may not list all namespaces the rows of their own.
func (c *Cluster) rowsIn(ctx context.Context, namespace string) (rows []row, _ error) {
	client, err := c.own.releases()
	if err != nil {
		return nil, err
	}
	listFleets := parallel.Begin(func() ([]release.FleetRollout, error) { return c.own.fleets.List(ctx, namespace) })
	releases, err := client.List(ctx, namespace)
	if apierrors.IsForbidden(err) && namespace == starter.AllNamespaces {
		releases, err = client.List(ctx, c.Namespace)
	}
	fleets, fleetsErr := listFleets()
	for _, fleet := range fleets {
		rows = append(rows, fleetRow(fleet))
	}
	for _, one := range releases {
		rows = append(rows, releaseRow(one))
	}
	return rows, cmp.Or(err, fleetsErr)
}

func releaseRow(r release.Revision) row {
	one := row{
		place:    place{Kind: run.ReleasePages, Namespace: r.Namespace, Name: r.Release},
		Badge:    revisionBadge(r),
		Version:  fmt.Sprint("revision ", r.Revision),
		Chart:    r.Chart,
		Since:    r.UpdatedAt,
		needsYou: r.Phase.Held() || r.OwnerLost,
	}
	if r.Phase.Held() && len(r.Holds) > 0 {
		one.Since = r.Holds[len(r.Holds)-1].Since
	}
	switch {
	case r.OwnerLost:
		one.Why = "It has stopped in the middle, since the machine that ran it is gone."
	case r.Cause != nil:
		one.Why = words.Describe(*r.Cause)
	}
	return one
}

func fleetRow(f release.FleetRollout) row {
	return row{
		place:    place{Kind: run.FleetPages, Namespace: run.PageNamespace(f.Home), Name: f.Name},
		Badge:    badgeOf(f.Phase, f.OwnerLost),
		Version:  fmt.Sprintf("wave %d of %d, %d of %d done", f.Wave, f.Waves, f.Done, f.Members),
		Chart:    f.Chart,
		Why:      f.Why,
		Since:    f.UpdatedAt,
		IsFleet:  true,
		needsYou: f.Phase.Held() || f.OwnerLost,
	}
}

// visible leaves the rows of the namespaces that the visitor may see.
func (v *visit) visible(rows []row) ([]row, error) {
	var namespaces []string
	for _, one := range rows {
		namespaces = append(namespaces, one.Namespace)
	}
	slices.Sort(namespaces)
	namespaces = slices.Compact(namespaces)
	isVisible := make([]bool, len(namespaces))
	err := parallel.Each(namespaces, func(i int, namespace string) (err error) {
		isVisible[i], err = v.may(Get, namespace, "")
		return err
	})
	return slices.DeleteFunc(rows, func(one row) bool {
		i, _ := slices.BinarySearch(namespaces, one.Namespace)
		return !isVisible[i]
	}), err
}
