package worker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/belay/belay/internal/service"
	"github.com/belay/belay/internal/temporal/connection"
	"github.com/belay/belay/internal/util/logs"
)

// probes answers from the worker's start, since its first connection can outlast a liveness probe's patience.
type probes struct {
	// working is nil until then.
	working  atomic.Pointer[connection.Conn]
	registry *prometheus.Registry
	logger   *slog.Logger
}

func newProbes(logger *slog.Logger) *probes {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector())
	registry.MustRegister(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return &probes{registry: registry, logger: logger}
}

func (p *probes) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.Handle("GET /readyz", p.onceWorking(p.serveReadiness))
	mux.Handle("GET /metrics", p.onceWorking(promhttp.HandlerFor(p.registry, promhttp.HandlerOpts{}).ServeHTTP))
	return mux
}

func (p *probes) onceWorking(handle http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if p.working.Load() != nil {
			handle(w, r)
		} else {
			http.Error(w, "the worker is starting", http.StatusServiceUnavailable)
		}
	}
}

func (p *probes) serveReadiness(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), service.ProbeTimeout)
	defer cancel()
	if err := p.working.Load().Ping(ctx); err != nil {
		logs.Dropped(logs.Into(ctx, p.logger), "checking Temporal's health", err)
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
