package worker

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/belay/belay/internal/util/logs"
)

// probeTimeout limits the calls to Temporal that a readiness probe or a scrape waits for.
const probeTimeout = 3 * time.Second

// probes answers from the worker's start, since its first connection can outlast a liveness probe's patience.
type probes struct {
	// working is nil until then.
	working atomic.Pointer[environment]
}

func (p *probes) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.Handle("GET /readyz", p.onceWorking((*environment).serveReadiness))
	mux.Handle("GET /metrics", p.onceWorking((*environment).serveMetrics))
	return mux
}

func (p *probes) onceWorking(handle func(*environment, http.ResponseWriter, *http.Request)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if env := p.working.Load(); env != nil {
			handle(env, w, r)
		} else {
			http.Error(w, "the worker is starting", http.StatusServiceUnavailable)
		}
	}
}

func (e *environment) serveMetrics(w http.ResponseWriter, r *http.Request) {
	promhttp.HandlerFor(e.metrics.registry, promhttp.HandlerOpts{}).ServeHTTP(w, r)
}

func (e *environment) serveReadiness(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), probeTimeout)
	defer cancel()
	if err := e.conn.Ping(ctx); err != nil {
		logs.Dropped(logs.Into(ctx, e.logger), "checking Temporal's health", err)
		http.Error(w, "Temporal cannot be reached", http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}

// serve serves health and metrics in the background, until the server is closed.
func serve(ctx context.Context, address string, handler http.Handler) (*http.Server, error) {
	var config net.ListenConfig
	listener, err := config.Listen(ctx, "tcp", address)
	if err != nil {
		return nil, fmt.Errorf("serving health and metrics: %w", err)
	}
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second}
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			logs.Dropped(ctx, "serving health and metrics", err)
		}
	}()
	return server, nil
}
