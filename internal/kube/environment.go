package kube

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/net/http/httpproxy"

	"github.com/belay/belay/internal/util/subprocess"
)

// networkVariables say how a caller reaches other servers, and where its logins for them are. Every run has its
// caller's.
var networkVariables = []string{
	"HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY", "https_proxy", "http_proxy", "no_proxy",
	"SSL_CERT_FILE", "SSL_CERT_DIR",
	"PATH", "HOME", "USERPROFILE",
}

func networkEnvironment() (env []string) {
	for _, name := range networkVariables {
		value := os.Getenv(name)
		if name == "SSL_CERT_FILE" {
			value = absolute(value)
		}
		if value != "" {
			env = append(env, name+"="+value)
		}
	}
	return env
}

// WithEnvironment adds this process's whole environment and its working folder, for a plugin.
func (c Credentials) WithEnvironment() Credentials {
	c.Env = os.Environ()
	dir, _ := os.Getwd() // it fails in a folder that was deleted
	c.Dir = cmp.Or(dir, os.TempDir())
	return c
}

// Environment is where a child process runs for the caller. A worker, which has no caller, gives its own.
func (c *Credentials) Environment() subprocess.Environment {
	switch {
	case c == nil:
		return subprocess.Environment{}
	case c.Dir == "":
		return subprocess.Environment{Env: slices.Concat(os.Environ(), c.Env)}
	}
	if _, err := os.Stat(c.Dir); err != nil { // as a pipeline's workspace, after its job
		return subprocess.Environment{Env: c.Env}
	}
	return subprocess.Environment{Env: c.Env, Dir: c.Dir}
}

// getenv is the first of the caller's variables that is set.
func (c *Credentials) getenv(names ...string) string {
	for _, name := range names {
		for _, variable := range c.Env {
			if value, found := strings.CutPrefix(variable, name+"="); found && value != "" {
				return value
			}
		}
	}
	return ""
}

// authorities are the certificates that Go would trust in the caller's process, as PEM. They are nil where those are
// the system's.
func (c *Credentials) authorities() (bundle []byte) {
	if runtime.GOOS == "darwin" || runtime.GOOS == "windows" { // there, Go ignores the variables
		return nil
	}
	file := c.getenv("SSL_CERT_FILE")
	folders := filepath.SplitList(c.getenv("SSL_CERT_DIR"))
	if file == "" && len(folders) == 0 {
		return nil
	}
	if file == "" || len(folders) == 0 {
		// Each variable replaces only its own half of the system's certificates.
		folders = append(folders, "/etc/ssl/certs", "/etc/pki/tls/certs")
	}
	files := []string{c.resolve(file)}
	for _, folder := range folders {
		entries, _ := os.ReadDir(c.resolve(folder)) // Go too passes over what it cannot read
		for _, entry := range entries {
			files = append(files, filepath.Join(c.resolve(folder), entry.Name()))
		}
	}
	for _, file := range files {
		data, _ := os.ReadFile(file)
		bundle = fmt.Appendf(bundle, "%s\n", data)
	}
	return bundle
}

func (c *Credentials) resolve(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(c.Dir, path)
}

// Transport is a new transport for servers other than the cluster, with the caller's proxy and authorities. A worker
// has its own.
func (c *Credentials) Transport() *http.Transport {
	transport := &http.Transport{
		Proxy:             http.ProxyFromEnvironment,
		ForceAttemptHTTP2: true,
		TLSClientConfig:   &tls.Config{MinVersion: tls.VersionTLS12},
	}
	if c == nil {
		return transport
	}
	proxies := httpproxy.Config{
		HTTPProxy:  c.getenv("HTTP_PROXY", "http_proxy"),
		HTTPSProxy: c.getenv("HTTPS_PROXY", "https_proxy"),
		NoProxy:    c.getenv("NO_PROXY", "no_proxy"),
	}
	proxyFor := proxies.ProxyFunc()
	transport.Proxy = func(request *http.Request) (*url.URL, error) { return proxyFor(request.URL) }
	if bundle := c.authorities(); bundle != nil {
		transport.TLSClientConfig.RootCAs = x509.NewCertPool()
		transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(bundle)
	}
	return transport
}
