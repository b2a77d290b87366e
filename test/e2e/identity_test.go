package e2e

import (
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/belay/belay/release"
	"github.com/belay/belay/test/cluster"
)

// twins is a second cluster behind the same URL as the first. The kubeconfig has the contexts lab and b, which differ
// only in their tokens, as with a gateway that routes by login. While swapped is set, b's leads to the first cluster
// too.
type twins struct {
	world
	second  *cluster.Cluster
	swapped *atomic.Bool
}

func (w world) twins() twins {
	second, err := cluster.Start(background, filepath.Join(scratch, "twin-"+w.namespace), os.Args[0], "node")
	require.NoError(w.t, err)
	w.t.Cleanup(second.Stop)
	address, err := url.Parse(second.Config.Host)
	require.NoError(w.t, err)
	toSecond := httputil.NewSingleHostReverseProxy(address)
	toSecond.ErrorLog = quiet
	toSecond.Transport, err = rest.TransportFor(second.Config)
	require.NoError(w.t, err)

	tw := twins{second: second, swapped: &atomic.Bool{}}
	tw.world = w.behind(func(reply http.ResponseWriter, r *http.Request, first http.Handler) {
		switch {
		case r.Header.Get("Authorization") != "Bearer b":
			first.ServeHTTP(reply, r)
		case tw.swapped.Load():
			r.Header.Set("Authorization", "Bearer "+lab.Config.BearerToken)
			first.ServeHTTP(reply, r)
		default:
			r.Header.Del("Authorization")
			toSecond.ServeHTTP(reply, briefly(r))
		}
	})
	tw.world = tw.withSecondContext("b")
	return tw
}

// withSecondContext is a new machine whose kubeconfig has that name for the second cluster, or none if it is empty.
func (tw twins) withSecondContext(name string) world {
	config, err := clientcmd.LoadFromFile(tw.kubeconfig)
	require.NoError(tw.t, err)
	delete(config.Contexts, "b")
	if name != "" {
		config.AuthInfos["b"] = &api.AuthInfo{Token: "b"}
		config.Contexts[name] = &api.Context{Cluster: "lab", AuthInfo: "b"}
	}
	w := tw.elsewhere()
	w.kubeconfig = filepath.Join(w.t.TempDir(), "kubeconfig")
	require.NoError(w.t, clientcmd.WriteToFile(*config, w.kubeconfig))
	return w
}

// posingAsAnotherCluster is the same user, to whom the cluster shows another identity.
func (w world) posingAsAnotherCluster() world {
	return w.behind(func(reply http.ResponseWriter, r *http.Request, cluster http.Handler) {
		if r.URL.Path == "/api/v1/namespaces/kube-system" {
			r.URL.Path = "/api/v1/namespaces/kube-public"
		}
		cluster.ServeHTTP(reply, r)
	})
}

// This test starts a second cluster, and so runs alone.
func TestClustersAtOneURLAreNotTakenForOne(t *testing.T) {
	tw := serialWorld(t).twins()
	source := tw.chart(configMap("a"))

	t.Log("The same release runs in both, from one engine.")
	inSecond := []string{"--kube-context", "b", "--create-namespace"}
	tw.deploy(source, "--require-approval").exits(3)
	tw.deploy(source, append(inSecond, "--require-approval")...).exits(3)
	described, err := tw.temporal().DescribeWorkflowExecution(background, tw.workflowID(), "")
	require.NoError(t, err)
	require.Equal(t, "Running", described.GetWorkflowExecutionInfo().GetStatus().String())
	tw.signal("approve")
	tw.until(func() bool { return tw.status().Phase == release.Succeeded })
	tw.belay("status", "shop", "--kube-context", "b").exits(0, "awaiting approval")

	t.Log("A fleet's member goes to its own cluster or nowhere.")
	f := tw.fleet(source, "rollout: {approveWaves: true}", "", "context: b")
	f.do("apply").exits(3, "needs approval")
	member := f.member(2)
	tw.withSecondContext("").belay("fleet", "approve", f.namespace).exits(1, "lacks the contexts b")
	require.Nil(t, member.get("v1/ConfigMap/a"))

	tw.swapped.Store(true)
	tw.withSecondContext("b").belay("fleet", "retry", f.namespace).code()
	f.do("retry").code()
	require.Nil(t, member.get("v1/ConfigMap/a"))
	tw.swapped.Store(false)

	tw.withSecondContext("renamed").belay("fleet", "retry", f.namespace).exits(0)
	_, err = tw.second.Client.CoreV1().ConfigMaps(member.namespace).Get(background, "a", meta.GetOptions{})
	require.NoError(t, err)
	require.Nil(t, member.get("v1/ConfigMap/a"))
}

func TestAnAccountWithOnlySecretsNamesTheClusterAsAnAdminDoes(t *testing.T) {
	w := newWorld(t)
	source := w.yaml("{apiVersion: v1, kind: Secret, metadata: {name: a}}")
	w.deploy(source).exits(0)
	byAdmin := w.workflowID()
	require.Contains(t, byAdmin, "@")
	w.as(`[{apiGroups: [""], resources: [secrets], verbs: ["*"]}]`).deploy(source).exits(0)
	require.Equal(t, byAdmin, w.workflowID())
}

func TestNobodyWhoHasShapedAPlanApprovesIt(t *testing.T) {
	var lookupsToFail atomic.Int32
	direct := newWorld(t)
	w := direct.behind(func(reply http.ResponseWriter, r *http.Request, cluster http.Handler) {
		if strings.HasSuffix(r.URL.Path, "/selfsubjectreviews") && lookupsToFail.Add(-1) >= 0 {
			reply.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		r.URL.Path = strings.Replace(r.URL.Path, "/belay-system/configmaps/", "/"+direct.namespace+"/configmaps/", 1)
		cluster.ServeHTTP(reply, r)
	})
	w.setPolicy("approval: {notBySelf: true}")
	as := func(name string) world { return w.with("HELM_KUBEASUSER="+name, "HELM_KUBEASGROUPS=system:masters") }
	chart := w.imageChart()

	lookupsToFail.Store(1)
	as("Starter@x.example").deploy(chart, "--set", "image=app:1", "--require-approval").exits(3)
	as("starter@x.example").belay("approve", "shop").exits(1, "someone else must approve")
	as("fixer").belay("fix", "shop", "--set", "image=app:2").exits(3)
	as("fixer").belay("approve", "shop").exits(1, "someone else must approve")
	as("lead").belay("approve", "shop").exits(0)

	lookupsToFail.Store(100)
	as("starter").deploy(chart, "--set", "image=app:3", "--require-approval").exits(3)
	lookupsToFail.Store(0)
	as("starter").belay("approve", "shop").exits(1, "whose name is not verified")

	as("starter").deploy(w.yaml(volumeClaim("data")), "--supersede", "--wait=hookOnly").exits(0)
	as("starter").belay("uninstall", "shop", "--yes").exits(3, "needs approval")
	as("lead").belay("approve", "shop").exits(0)
}
