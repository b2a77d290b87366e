package e2e

import (
	"crypto/tls"
	"encoding/base64"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/stretchr/testify/require"

	"github.com/belay/belay/internal/util/ports"
	"github.com/belay/belay/internal/util/selfsigned"
	"github.com/belay/belay/test/cluster"
)

var quiet = log.New(io.Discard, "", 0)

// identity is a certificate that is its own authority.
type identity struct {
	pair              tls.Certificate
	bundle            string
	certFile, keyFile string
}

func (w world) identity(name string) identity {
	certificate, key, err := selfsigned.New(w.fill(name))
	require.NoError(w.t, err)
	pair, err := tls.X509KeyPair(certificate, key)
	require.NoError(w.t, err)
	dir := w.t.TempDir()
	bundle := base64.StdEncoding.EncodeToString(certificate)
	id := identity{pair, bundle, filepath.Join(dir, "tls.crt"), filepath.Join(dir, "tls.key")}
	w.write(id.certFile, string(certificate))
	w.write(id.keyFile, string(key))
	return id
}

// serveTLS serves at an address on loopback until the test ends.
func (w world) serveTLS(address string, config *tls.Config, handler http.HandlerFunc) *httptest.Server {
	listener, err := net.Listen("tcp", address)
	require.NoError(w.t, err)
	server := &httptest.Server{Listener: listener, TLS: config, Config: &http.Server{Handler: handler, ErrorLog: quiet}}
	server.StartTLS()
	w.t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return server
}

func (id identity) config() *tls.Config { return &tls.Config{Certificates: []tls.Certificate{id.pair}} }

func (w world) serve(handler http.Handler) *httptest.Server {
	server := httptest.NewServer(handler)
	w.t.Cleanup(server.Close)
	return server
}

func newRegistry() http.Handler { return registry.New(registry.Logger(quiet)) }

func hostOf(server *httptest.Server) string { return server.Listener.Addr().String() }

func (w world) freePort() string {
	free, err := ports.Free(1)
	require.NoError(w.t, err)
	return strconv.Itoa(free[0])
}

func (w world) temporalProgram() string {
	program, err := cluster.Tool(background, "temporal")
	require.NoError(w.t, err)
	return program
}

// stop ends a process that this test started and has not waited for, so that its ID is still its own.
func (p *process) stop(signal syscall.Signal) int {
	if p.ProcessState == nil {
		_ = p.Process.Signal(signal) // it may have ended by itself
	}
	return p.code()
}

// fetch returns a page's status and body, or 0 if there is no answer.
func fetch(url string, headers ...string) (int, string) {
	request, _ := http.NewRequest(http.MethodGet, url, nil)
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Set(name, value)
		if name == "Host" {
			request.Host = value
		}
	}
	response, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		return 0, ""
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(body)
}

// team starts a Temporal that is not Belay's own, and returns the world of its users.
func (w world) team() world { return w.teamOn(w.freePort()) }

func (w world) teamOn(port string) world {
	w.spawn(w.temporalProgram(), "server", "start-dev", "--headless",
		"--ip", "127.0.0.1", "--port", port, "--log-level", "error")
	w = w.with("TEMPORAL_ADDRESS=127.0.0.1:" + port)
	w.awaitTemporal("operator", "namespace", "describe", "--namespace", "default")
	return w
}

func (w world) awaitTemporal(args ...string) {
	w.until(func() bool { return w.spawn(w.temporalProgram(), args...).code() == 0 }, "for temporal %v", args)
}

func (w world) worker(args ...string) *process {
	return w.belay(append([]string{"worker"}, args...)...).says("Started Worker")
}

// publish serves a chart's archive, and returns its URL.
func (w world) publish(chart string) string {
	dir := w.t.TempDir()
	w.helm("package", chart, "-d", dir).exits(0)
	archives, _ := filepath.Glob(dir + "/*.tgz")
	return w.serve(http.FileServer(http.Dir(dir))).URL + "/" + filepath.Base(archives[0])
}
