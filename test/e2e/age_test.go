package e2e

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
)

// ofVersion is the world of a cluster that claims that version.
func (w world) ofVersion(version string) world {
	return w.behind(func(reply http.ResponseWriter, r *http.Request, cluster http.Handler) {
		if r.URL.Path == "/version" {
			fmt.Fprintf(reply, `{"gitVersion": %q}`, version)
			return
		}
		cluster.ServeHTTP(reply, r)
	})
}

func TestAClusterThatIsTooOldIsRefusedAndCanStillBeCleared(t *testing.T) {
	w := newWorld(t)
	old := w.ofVersion("v1.21.14-eks-18ef993")
	chart := w.chart(configMap("a"))
	old.belay("plan", "shop", chart).exits(1, "Kubernetes v1.21.14-eks-18ef993", "cannot work before 1.22")
	old.deploy(chart).exits(1, "cannot work before 1.22")
	require.Empty(t, w.secretNames())
	require.Nil(t, w.get("v1/ConfigMap/a"))

	w.ofVersion("v1.22.0-gke.1").deploy(chart).exits(0)
	old.belay("uninstall", "shop").exits(0)
	require.Nil(t, w.get("v1/ConfigMap/a"))
}
