package controller

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/belay/belay/internal/plan/source"
	"github.com/belay/belay/internal/resource"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/store/bundle"
)

const (
	fetchTimeout = time.Minute
	// Servers that hang can take only some of the downloads' places.
	mostFetches, mostFetchesPerHost = 16, 2
	// A download that has failed is tried again after one of these, if its resource's interval is longer.
	retryOutageAfter, retryErrorAfter = 5 * time.Second, time.Minute
	// largestChart bounds what one resource keeps in memory, compressed.
	largestChart = 16 << 20
)

// errFetching means that the resource is woken once its chart is there.
var errFetching = errors.New("the chart is being fetched")

// charts downloads in the background, so that no pass waits for a registry. Resources share a download only if they
// name the same chart with the same login. It is safe for concurrent use.
type charts struct {
	background context.Context
	wake       func(resource.Key)
	fetch      func(source.Published, context.Context) (*bundle.Source, error)

	mu sync.Mutex
	// all has each chart by the digest of its source.Published, and of has the one that each resource uses.
	all map[string]*chart
	of  map[resource.Key]*chart
	// due are the charts that wait for a place, and running has the hosts of those that have one.
	due     []*chart
	running []string
}

type chart struct {
	id        string
	published source.Published
	// users are the resources that name it, and waiting are those of them that have no result to go by.
	users, waiting sets.Set[resource.Key]
	isFetching     bool
	latest         download
}

// download is the result of one fetch. It is zero until there has been one.
type download struct {
	began, ended time.Time
	chart        resource.Chart
	err          error
}

func newCharts(ctx context.Context, wake func(resource.Key)) *charts {
	return &charts{
		background: ctx,
		wake:       wake,
		fetch:      source.Published.Fetch,
		all:        map[string]*chart{},
		of:         map[resource.Key]*chart{},
	}
}

// get returns the latest download, or errFetching if none has ended since the given time. One that is older than the
// interval is still returned while the next is made. The resource is woken if that has another result.
func (c *charts) get(
	key resource.Key, published source.Published, since time.Time, interval time.Duration,
) (resource.Chart, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	wanted := c.use(key, published)
	latest := wanted.latest
	isFixed := published.Artifact != nil && latest.chart.Pin != "" // its digest is a part of its address
	isUsable := isFixed || latest.ended.After(since)
	// A pass comes a whole interval after the last one, and so a little less than that after the last download.
	if !isUsable || !isFixed && time.Since(latest.began) > latest.lifetime(interval)*9/10 {
		c.begin(wanted)
	}
	if !isUsable {
		wanted.waiting.Insert(key)
		return resource.Chart{}, errFetching
	}
	return latest.chart, latest.err
}

func (d download) lifetime(interval time.Duration) time.Duration {
	switch {
	case d.err == nil:
		return interval
	case trouble.Classify(d.err).MayPass():
		return min(interval, retryOutageAfter)
	default:
		return min(interval, retryErrorAfter)
	}
}

// use makes the chart the resource's, in place of any other.
func (c *charts) use(key resource.Key, published source.Published) *chart {
	id := manifest.Digest(published)
	if old := c.of[key]; old != nil && old.id != id {
		c.drop(key)
	}
	if c.all[id] == nil {
		c.all[id] = &chart{
			id: id, published: published, users: sets.New[resource.Key](), waiting: sets.New[resource.Key](),
		}
	}
	c.all[id].users.Insert(key)
	c.of[key] = c.all[id]
	return c.all[id]
}

func (c *charts) forget(key resource.Key) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.drop(key)
}

func (c *charts) drop(key resource.Key) {
	if old := c.of[key]; old != nil {
		delete(c.of, key)
		if old.users.Delete(key).Len() == 0 {
			delete(c.all, old.id)
		}
	}
}

func (c *charts) begin(wanted *chart) {
	if !wanted.isFetching {
		wanted.isFetching = true
		c.due = append(c.due, wanted)
		c.startDue()
	}
}

// startDue starts each download that has a place.
func (c *charts) startDue() {
	c.due = slices.DeleteFunc(c.due, func(next *chart) bool {
		host := hostOf(next.published)
		sameHost := slices.DeleteFunc(slices.Clone(c.running), func(other string) bool { return other != host })
		hasPlace := len(c.running) < mostFetches && len(sameHost) < mostFetchesPerHost
		if hasPlace && next.users.Len() > 0 {
			c.running = append(c.running, host)
			go func() { c.finish(next, c.download(next.published)) }()
		}
		return hasPlace
	})
}

func hostOf(published source.Published) string {
	if address, err := url.Parse(published.Address()); err == nil {
		return address.Host
	}
	return ""
}

func (c *charts) download(published source.Published) download {
	ctx, cancel := context.WithTimeout(c.background, fetchTimeout)
	defer cancel()
	d := download{began: time.Now()}
	fetched, err := c.fetch(published, ctx)
	var size int
	if err == nil {
		d.chart, size, err = resource.NewCompressedChart(fetched)
	}
	if size > largestChart {
		d.chart = resource.Chart{}
		err = trouble.Bad("the chart is larger than %d MiB; leave files out with .helmignore", largestChart>>20)
	}
	d.err, d.ended = err, time.Now()
	return d
}

func (c *charts) finish(fetched *chart, d download) {
	c.mu.Lock()
	defer c.mu.Unlock()
	toWake := fetched.waiting
	if d.chart.Pin != fetched.latest.chart.Pin || fmt.Sprint(d.err) != fmt.Sprint(fetched.latest.err) {
		toWake = fetched.users
	}
	for key := range toWake {
		c.wake(key)
	}
	fetched.latest, fetched.isFetching, fetched.waiting = d, false, sets.New[resource.Key]()
	at := slices.Index(c.running, hostOf(fetched.published))
	c.running = slices.Delete(c.running, at, at+1)
	c.startDue()
}
