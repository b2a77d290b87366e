//go:build pod

package e2e

import (
	"fmt"
	"net/http"
	"net/url"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"
)

// inPod starts belay as a pod would: with no kubeconfig, and a service account's files where the kubelet mounts them.
// Only that process sees the mount.
func (w world) inPod(account string, args ...string) *process {
	config := rest.CopyConfig(lab.Config)
	require.NoError(w.t, rest.LoadTLSFiles(config))
	files := w.files("token", w.token(account), "ca.crt", string(config.CAData), "namespace", w.namespace)
	server, err := url.Parse(config.Host)
	require.NoError(w.t, err)
	w = w.elsewhere()
	w.kubeconfig = ""
	const script = `mount -t tmpfs pod /var/run && mkdir -p /var/run/secrets/kubernetes.io &&
  ln -s "$0" /var/run/secrets/kubernetes.io/serviceaccount && exec "$@"`
	w = w.with("KUBERNETES_SERVICE_HOST="+server.Hostname(), "KUBERNETES_SERVICE_PORT="+server.Port())
	unshare := []string{"--map-root-user", "--mount", "sh", "-c", script, files, w.program}
	return w.spawn("unshare", append(unshare, args...)...)
}

func TestInAPodARunHasThePodsAccountWithTheFlagsOnTop(t *testing.T) {
	w := newWorld(t)
	w.as(allRights)
	w.apply("{apiVersion: v1, kind: ServiceAccount, metadata: {name: nobody}}")
	source := w.yaml(configMap("a"))
	w.inPod("nobody", deployArgs(source)...).exits(1, ":nobody")
	w.inPod("deployer", deployArgs(source, "--kube-as-user=other")...).exits(1, "impersonate")
	var sent output
	other := w.serveTLS("127.0.0.1:0", w.identity("other").config(), func(_ http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(&sent, "[%s]", r.Header.Get("Authorization"))
	})
	w.inPod("deployer", "list", "--kube-apiserver", other.URL, "--kube-insecure-skip-tls-verify").exitsAnyhow()
	require.Regexp(t, `^(\[\])+$`, sent.String())
	w.inPod("deployer", deployArgs(source)...).exits(0)
	require.Equal(t, "system:serviceaccount:"+w.namespace+":deployer", w.status().StartedBy)

	team := w.team()
	worker := team.inPod("deployer", "worker").says("Started Worker")
	team.deploy(w.yaml(configMap("b"))).exits(0)
	require.Zero(t, worker.stop(syscall.SIGTERM))
	worker = team.inPod("nobody", "worker", "--kube-token", w.token("deployer")).says("Started Worker")
	team.deploy(w.yaml(configMap("c"))).exits(0)
	require.Zero(t, worker.stop(syscall.SIGTERM))
}
