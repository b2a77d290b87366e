package engine

import (
	"context"
	"io/fs"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/labstack/echo/v4"
	"github.com/labstack/echo/v4/middleware"
	uiconfig "github.com/temporalio/ui-server/v2/server/config"
	"github.com/temporalio/ui-server/v2/server/route"
	"github.com/temporalio/ui-server/v2/ui"

	"github.com/belay/belay/internal/temporal/enginedir"
	"github.com/belay/belay/internal/util/guard"
	"github.com/belay/belay/internal/util/logs"
)

// serveUI serves Temporal's web UI on a server of Belay's own, behind the guard, and returns its URL.
func serveUI(ctx context.Context, dir enginedir.Dir, info enginedir.Engine, stop func()) (string, error) {
	var config net.ListenConfig
	listener, err := config.Listen(ctx, "tcp", loopback+":0")
	if err != nil {
		return "", err
	}
	// The UI is built on first use, since most engines never show a page.
	pages := sync.OnceValues(func() (http.Handler, error) { return temporalUI(dir, info) })
	mux := http.NewServeMux()
	mux.HandleFunc("POST "+enginedir.StopPath, func(http.ResponseWriter, *http.Request) { stop() })
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		handler, err := pages()
		if err != nil {
			http.Error(w, "the web UI cannot start: "+err.Error(), http.StatusInternalServerError)
			return
		}
		dir.MarkUsed()
		handler.ServeHTTP(w, r)
	})
	address := listener.Addr().String()
	server := &http.Server{
		Handler:           guard.Guard{Address: address, Token: info.Token, Command: "belay ui", Next: mux},
		ReadHeaderTimeout: 10 * time.Second,
	}
	go func() {
		err := server.Serve(listener) // unless it fails, it ends with the process
		logs.Dropped(ctx, "serving the web UI", err)
	}()
	return "http://" + address, nil
}

func temporalUI(dir enginedir.Dir, info enginedir.Engine) (http.Handler, error) {
	provider, err := uiconfig.NewConfigProviderWithRefresh(&uiconfig.Config{
		TemporalGRPCAddress: info.Address,
		EnableUI:            true,
		DefaultNamespace:    enginedir.Namespace,
		DisableNewsFetch:    true,
		HideLogs:            true,
		TLS: uiconfig.TLS{
			CaFile:                 dir.Certificate(),
			CertFile:               dir.Certificate(),
			KeyFile:                dir.Key(),
			ServerName:             enginedir.ServerName,
			EnableHostVerification: true,
		},
	})
	if err != nil {
		return nil, err
	}
	assets, err := ui.Assets()
	if err != nil {
		return nil, err
	}
	assets, err = fs.Sub(assets, "local")
	if err != nil {
		return nil, err
	}
	pages := echo.New()
	pages.Use(middleware.Recover(), middleware.Secure())
	if err := route.SetAPIRoutes(pages, provider, nil); err != nil {
		return nil, err
	}
	route.SetRenderRoute(pages, "")
	return pages, route.SetUIRoutes(pages, "", assets)
}
