package kube

import (
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	"k8s.io/client-go/rest"
)

func TestAClusterThatWasSwappedAMomentAgoFailsTheCheck(t *testing.T) {
	var uid atomic.Value
	uid.Store("first")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set(flowcontrolv1.ResponseHeaderMatchedPriorityLevelConfigurationUID, uid.Load().(string))
		w.WriteHeader(http.StatusForbidden)
	}))
	defer server.Close()
	cluster, err := Connect(&rest.Config{Host: server.URL})
	require.NoError(t, err)
	first, err := cluster.Identify(t.Context())
	require.NoError(t, err)
	cluster.Caller = &Credentials{Cluster: first}
	require.NoError(t, cluster.CheckIdentity(t.Context()))

	uid.Store("second")
	require.ErrorContains(t, cluster.CheckIdentity(t.Context()), "is not the one that the run was meant for")
}
