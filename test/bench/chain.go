//go:build linux

package main

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/belay/belay/test/cluster"
)

// request has the times at which the API server's side got it, and began to answer.
type request struct {
	what           string
	came, answered time.Time
}

// tracer notes the requests that are sent with its kubeconfig. It costs time, so it is not for a turn that is timed.
type tracer struct {
	kubeconfig string
	server     *httptest.Server

	mu       sync.Mutex
	requests []request
}

func (b *bench) tracer(roundTrip time.Duration) *tracer {
	t := &tracer{kubeconfig: filepath.Join(b.dir, "traced")}
	target, transport := must(url.Parse(b.Config.Host)), must(rest.TransportFor(b.Config))
	t.server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		noted := request{what: describe(r), came: time.Now()}
		forward := httputil.NewSingleHostReverseProxy(target)
		forward.Transport = transport
		forward.ErrorHandler = func(http.ResponseWriter, *http.Request, error) {}
		forward.ModifyResponse = func(response *http.Response) error {
			noted.answered = time.Now()
			noted.what = fmt.Sprint(response.StatusCode, " ", noted.what)
			t.mu.Lock()
			defer t.mu.Unlock()
			t.requests = append(t.requests, noted)
			return nil
		}
		forward.ServeHTTP(w, r)
	}))
	pair := must(tls.LoadX509KeyPair(filepath.Join(b.Dir, "tls.crt"), filepath.Join(b.Dir, "tls.key")))
	t.server.TLS = &tls.Config{Certificates: []tls.Certificate{pair}}
	t.server.EnableHTTP2 = true
	t.server.StartTLS()
	address := must(cluster.Relay(t.server.Listener.Addr().String(), roundTrip))
	check(b.WriteKubeconfig(t.kubeconfig, "https://"+address, &api.AuthInfo{Token: b.Config.BearerToken}))
	return t
}

func describe(r *http.Request) string {
	path := r.URL.Path
	if _, inside, isNamespaced := strings.Cut(path, "/namespaces/"); isNamespaced && strings.Contains(inside, "/") {
		_, path, _ = strings.Cut(inside, "/")
	}
	verb := r.Method
	for _, parameter := range []string{"watch", "dryRun"} {
		if r.URL.Query().Has(parameter) {
			verb = parameter
		}
	}
	return verb + " " + path
}

// take returns the requests since the last call, in the order in which they came.
func (t *tracer) take() (requests []request) {
	t.mu.Lock()
	defer t.mu.Unlock()
	requests, t.requests = t.requests, nil
	slices.SortFunc(requests, func(a, b request) int { return a.came.Compare(b.came) })
	return requests
}

func (t *tracer) stop() {
	t.server.CloseClientConnections()
	t.server.Close()
}

// chain prints the requests of an install and an upgrade, from an empty home and with the engine running. A request's
// link is the length of the longest chain that ends with it, where each was sent after the answer to the one before.
func (b *bench) chain(args []string) {
	const roundTrip = 30 * time.Millisecond
	chart := strings.Fields(append(args, "test/charts/small --set-string tag=2")[0])
	t := b.tracer(roundTrip)
	defer t.stop()
	b.turn(b.helm, way{kubeconfig: b.Kubeconfig}, chart[0], chart[1:], func() {}) // this puts any CRDs in place
	for _, way := range []way{{"empty home", t.kubeconfig, true}, {"engine running", t.kubeconfig, false}} {
		var traces [][]request
		var ends []time.Time
		t.take()
		costs := b.turn(b.belay, way, chart[0], chart[1:], func() {
			traces, ends = append(traces, t.take()), append(ends, time.Now())
		})
		for i, operation := range []string{"install", "upgrade"} {
			began := ends[i].Add(-time.Duration(costs[i].seconds * float64(time.Second)))
			links := linksOf(traces[i], roundTrip)
			fmt.Printf("\n%s, %s: %.2f s, %d requests, a chain of %d\nlink  from    to ms\n",
				operation, way.name, costs[i].seconds, len(links), slices.Max(links))
			for j, r := range traces[i] {
				fmt.Printf("%4d %5d %5d %s\n", links[j], r.came.Add(-roundTrip/2).Sub(began).Milliseconds(),
					r.answered.Add(roundTrip/2).Sub(began).Milliseconds(), r.what)
			}
		}
	}
}

func linksOf(requests []request, roundTrip time.Duration) []int {
	links := make([]int, len(requests))
	for i, r := range requests {
		links[i] = 1
		for j, earlier := range requests[:i] {
			if r.came.Sub(earlier.answered) >= roundTrip {
				links[i] = max(links[i], links[j]+1)
			}
		}
	}
	return links
}
