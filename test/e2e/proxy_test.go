package e2e

import (
	"bytes"
	"crypto/tls"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd/api"
)

// behind is the world of a user whose every request passes through meddle.
func (w world) behind(meddle func(w http.ResponseWriter, r *http.Request, cluster http.Handler)) world {
	target, err := url.Parse(lab.Config.Host)
	require.NoError(w.t, err)
	forward := &httputil.ReverseProxy{
		Rewrite:       func(r *httputil.ProxyRequest) { r.SetURL(target) },
		FlushInterval: -1,
		ErrorLog:      log.New(io.Discard, "", 0),
	}
	forward.Transport, err = rest.TransportFor(rest.AnonymousClientConfig(lab.Config))
	require.NoError(w.t, err)
	pair, err := tls.LoadX509KeyPair(filepath.Join(lab.Dir, "tls.crt"), filepath.Join(lab.Dir, "tls.key"))
	require.NoError(w.t, err)
	handler := func(w http.ResponseWriter, r *http.Request) { meddle(w, r, forward) }
	server := httptest.NewUnstartedServer(http.HandlerFunc(handler))
	server.EnableHTTP2 = true
	server.TLS = &tls.Config{Certificates: []tls.Certificate{pair}}
	server.Config.ErrorLog = forward.ErrorLog
	server.StartTLS()
	w.t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	w.kubeconfig = filepath.Join(w.t.TempDir(), "kubeconfig")
	require.NoError(w.t, lab.WriteKubeconfig(w.kubeconfig, server.URL, &api.AuthInfo{Token: lab.Config.BearerToken}))
	return w
}

// isWrite reports whether a request changes the cluster.
func isWrite(r *http.Request) bool {
	if r.Method == http.MethodDelete { // its dry run is in its body
		return !bytes.Contains(peekBody(r), []byte("dryRun"))
	}
	asksWhoItIs := filepath.Base(r.URL.Path) == "selfsubjectreviews"
	return r.Method != http.MethodGet && !r.URL.Query().Has("dryRun") && !asksWhoItIs
}

// peekBody returns a request's body, and leaves it there for the next reader.
func peekBody(r *http.Request) []byte {
	body, _ := io.ReadAll(r.Body) // the API server refuses one that is cut off
	r.Body = io.NopCloser(bytes.NewReader(body))
	return body
}

// hangUp breaks a request off with no reply.
func hangUp() { panic(http.ErrAbortHandler) }

// briefly makes a watch end within a second, so that a fault which begins later still reaches its client.
func briefly(r *http.Request) *http.Request {
	if r.URL.Query().Has("watch") {
		query := r.URL.Query()
		query.Set("timeoutSeconds", "1")
		r.URL.RawQuery = query.Encode()
	}
	return r
}
