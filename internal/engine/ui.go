package engine

import (
	"context"
	"crypto/subtle"
	"io/fs"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/labstack/echo/v4"
	"github.com/labstack/echo/v4/middleware"
	uiconfig "github.com/temporalio/ui-server/v2/server/config"
	"github.com/temporalio/ui-server/v2/server/route"
	"github.com/temporalio/ui-server/v2/ui"

	"github.com/belay/belay/internal/temporal/enginedir"
)

// serveUI serves Temporal's web UI on a server of Belay's own, behind the guard, and returns its URL.
func serveUI(ctx context.Context, folder enginedir.Dir, info enginedir.Engine, stop func()) (string, error) {
	listener, err := (&net.ListenConfig{}).Listen(ctx, "tcp", loopback+":0")
	if err != nil {
		return "", err
	}
	pages := sync.OnceValues(func() (http.Handler, error) { return temporalUI(folder, info) }) // most engines never show a page
	mux := http.NewServeMux()
	mux.HandleFunc("POST "+enginedir.StopPath, func(http.ResponseWriter, *http.Request) { stop() })
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		handler, err := pages()
		if err != nil {
			http.Error(w, "the web UI cannot start: "+err.Error(), http.StatusInternalServerError)
			return
		}
		folder.MarkUsed()
		handler.ServeHTTP(w, r)
	})
	server := &http.Server{Handler: guard{listener.Addr().String(), info.Token, mux}, ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = server.Serve(listener) }() // it ends with the process
	return "http://" + listener.Addr().String(), nil
}

func temporalUI(folder enginedir.Dir, info enginedir.Engine) (http.Handler, error) {
	provider, err := uiconfig.NewConfigProviderWithRefresh(&uiconfig.Config{
		TemporalGRPCAddress: info.Address, EnableUI: true, DefaultNamespace: enginedir.Namespace, DisableNewsFetch: true, HideLogs: true,
		TLS: uiconfig.TLS{
			CaFile: folder.Certificate(), CertFile: folder.Certificate(), KeyFile: folder.Key(), ServerName: enginedir.ServerName, EnableHostVerification: true,
		},
	})
	if err != nil {
		return nil, err
	}
	assets, err := ui.Assets()
	if err == nil {
		assets, err = fs.Sub(assets, "local")
	}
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

// guard keeps out other local users, by the token, and web pages, by the Host and Origin headers.
type guard struct {
	address, token string
	next           http.Handler
}

func (g guard) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// Cookies do not tell ports apart, so each engine needs a name of its own.
	cookieName := "belay-" + g.address[strings.LastIndex(g.address, ":")+1:]
	cookie, _ := r.Cookie(cookieName) // nil without one
	origin, query := r.Header.Get("Origin"), r.URL.Query()
	switch {
	case r.Host != g.address, origin != "" && origin != "http://"+g.address:
		http.Error(w, "this request comes from, or was meant for, another site", http.StatusForbidden)
	case r.Method == http.MethodGet && g.valid(query.Get("token")):
		//nolint:gosec // Secure would need TLS, which a browser has no way to trust on loopback
		http.SetCookie(w, &http.Cookie{Name: cookieName, Value: g.token, Path: "/", HttpOnly: true, SameSite: http.SameSiteLaxMode})
		query.Del("token") // it must not stay in the address bar
		http.Redirect(w, r, strings.TrimSuffix("/"+strings.TrimLeft(r.URL.EscapedPath(), "/")+"?"+query.Encode(), "?"), http.StatusSeeOther)
	case cookie != nil && g.valid(cookie.Value), g.valid(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")):
		g.next.ServeHTTP(w, r)
	default:
		http.Error(w, "open the address that `belay ui` prints", http.StatusUnauthorized)
	}
}

func (g guard) valid(token string) bool {
	return subtle.ConstantTimeCompare([]byte(token), []byte(g.token)) == 1
}
