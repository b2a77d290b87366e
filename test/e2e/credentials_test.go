package e2e

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
)

// issuer is an OIDC provider whose refresh tokens work once, with an API server that takes its ID tokens.
type issuer struct {
	world
	server *httptest.Server

	mu sync.Mutex
	// generations has the number of each user's latest refresh token, and writers has who wrote each ConfigMap.
	generations map[string]int
	writers     map[string]string
	lifetime    time.Duration
}

type claims struct {
	Subject string `json:"sub"`
	Expiry  int64  `json:"exp"`
}

func idToken(user string, lifetime time.Duration) string {
	payload, _ := json.Marshal(claims{user, time.Now().Add(lifetime).Unix()}) // it is plain data
	return "e30." + base64.RawURLEncoding.EncodeToString(payload) + ".x"
}

func (w world) issuer(lifetime time.Duration) *issuer {
	i := &issuer{generations: map[string]int{}, writers: map[string]string{}, lifetime: lifetime}
	i.server = w.serve(http.HandlerFunc(i.refresh))
	i.world = w.behind(i.authenticate)
	return i
}

func (i *issuer) refresh(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	if r.URL.Path != "/token" {
		fmt.Fprintf(w, `{"token_endpoint": "http://%s/token"}`, r.Host)
		return
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	user, generation, _ := strings.Cut(r.FormValue("refresh_token"), "-")
	if generation != fmt.Sprint(i.generations[user]) {
		http.Error(w, `{"error": "invalid_grant"}`, http.StatusBadRequest)
		return
	}
	i.generations[user]++
	fmt.Fprintf(w, `{"access_token": "x", "id_token": %q, "refresh_token": "%s-%d"}`,
		idToken(user, i.lifetime), user, i.generations[user])
}

func (i *issuer) authenticate(w http.ResponseWriter, r *http.Request, cluster http.Handler) {
	var said claims
	payload, _ := base64.RawURLEncoding.DecodeString(strings.Split(r.Header.Get("Authorization")+"..", ".")[1])
	if json.Unmarshal(payload, &said) != nil || said.Expiry < time.Now().Unix() {
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	if strings.Contains(r.URL.Path, "/configmaps/") && isWrite(r) {
		i.mu.Lock()
		i.writers[filepath.Base(r.URL.Path)] = said.Subject
		i.mu.Unlock()
	}
	r.Header.Set("Authorization", "Bearer "+lab.Config.BearerToken)
	cluster.ServeHTTP(w, briefly(r))
}

// login is the world of one user, whose first ID token has that long to live.
func (i *issuer) login(user string, lifetime time.Duration) world {
	return i.editKubeconfig(func(_ *api.Cluster, auth *api.AuthInfo) {
		*auth = api.AuthInfo{AuthProvider: &api.AuthProviderConfig{Name: "oidc", Config: map[string]string{
			"idp-issuer-url": i.server.URL,
			"client-id":      "kubernetes",
			"id-token":       idToken(user, lifetime),
			"refresh-token":  user + "-0",
		}}}
	})
}

// editKubeconfig is the world with a changed copy of its kubeconfig.
func (w world) editKubeconfig(edit func(*api.Cluster, *api.AuthInfo)) world {
	config, err := clientcmd.LoadFromFile(w.kubeconfig)
	require.NoError(w.t, err)
	edit(config.Clusters["lab"], config.AuthInfos["lab"])
	w.kubeconfig = filepath.Join(w.t.TempDir(), "kubeconfig")
	require.NoError(w.t, clientcmd.WriteToFile(*config, w.kubeconfig))
	return w
}

func TestE5TwoUsersOfOneIssuerEachActAsThemselves(t *testing.T) {
	i := newWorld(t).issuer(time.Hour)
	for _, user := range []string{"ada", "bob"} {
		i.login(user, time.Hour).belay("install", user, i.yaml(configMap(user))).exits(0)
	}
	require.Equal(t, map[string]string{"ada": "ada", "bob": "bob"}, i.writers)
}

func TestE6ARotatedTokenIsSavedAndAFailedRefreshSaysSo(t *testing.T) {
	i := newWorld(t).issuer(14 * time.Second) // client-go refreshes ten seconds early
	ada := i.login("ada", -time.Hour)
	generation := func() int {
		i.mu.Lock()
		defer i.mu.Unlock()
		return i.generations["ada"]
	}
	gate, open := ada.gated()
	ada.deploy(shop, gate, "--detach").exits(0)
	detached := generation()
	ada.until(func() bool { return generation() > detached }, "for the engine to refresh the token")
	open()
	ada.belay("watch", "shop").exits(0)
	ada.helm("status", "shop").exits(0)

	ada.deploy(shop, "--set-literal", "migration.script=sleep 200", "--detach").exits(0)
	i.mu.Lock()
	i.generations["ada"] = -1
	i.mu.Unlock()
	ada.until(func() bool { return strings.Contains(ada.history(), "CredentialsExpired") }, "for the pause")
	ada.belay("list").exits(1, "may have expired", "invalid_grant")
}

func TestE7APluginRunsAsItWouldForItsCaller(t *testing.T) {
	w := newWorld(t).elsewhere()
	w.with("HTTPS_PROXY=http://127.0.0.1:1", "SSL_CERT_DIR=/of/the/first/caller").belay("engine", "start").exits(0)
	w.dir = w.files("token", lab.Config.BearerToken, "plugin", `#!/bin/sh
test -z "$HTTPS_PROXY$SSL_CERT_DIR" && test "$MINE" = yes || exit 1
case "$KUBERNETES_EXEC_INFO" in *'"audience":"prod"'*) ;; *) exit 2 ;; esac
echo '{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential",
  "status": {"token": "'$(cat token)'"}}'`)
	user := w.editKubeconfig(func(cluster *api.Cluster, auth *api.AuthInfo) {
		cluster.Extensions["client.authentication.k8s.io/exec"] = &runtime.Unknown{Raw: []byte(`{"audience":"prod"}`)}
		*auth = api.AuthInfo{Exec: &api.ExecConfig{
			APIVersion: "client.authentication.k8s.io/v1", Command: filepath.Join(w.dir, "plugin"),
			InteractiveMode: api.NeverExecInteractiveMode, ProvideClusterInfo: true,
		}}
	})
	user.with("MINE=yes").deploy(w.yaml(configMap("a"))).exits(0)
}

func TestE7ARunHasItsCallersProxyAndAuthorities(t *testing.T) {
	w := newWorld(t).elsewhere()
	var first, second atomic.Int32
	proxy := func(calls *atomic.Int32) string {
		return "HTTP_PROXY=" + w.serve(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { calls.Add(1) })).URL
	}
	w.with(proxy(&first)).belay("engine", "start").exits(0)
	authority := filepath.Join(t.TempDir(), "authority.pem")
	require.NoError(t, os.WriteFile(authority, lab.Config.CAData, 0o600))
	user := w.editKubeconfig(func(cluster *api.Cluster, _ *api.AuthInfo) { cluster.CertificateAuthorityData = nil })
	proxied := user.with(proxy(&second), "SSL_CERT_FILE="+authority)
	proxied.deploy(w.yaml(configMap("a")), "--notify-url", "http://hooks.invalid/").exits(0)
	require.Equal(t, []int32{0, 1}, []int32{first.Load(), second.Load()})
}
