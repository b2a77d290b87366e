package kube

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"
)

func TestDiscoveryAsksForBothListsOfGroupsAtOnce(t *testing.T) {
	askedForGroups := make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if r.URL.Path == "/prefix/apis" {
			close(askedForGroups) // a second request would panic
			fmt.Fprint(w, `{"groups": [{"name": "apps"}]}`)
			return
		}
		select {
		case <-askedForGroups:
			fmt.Fprint(w, `{"versions": ["v1"]}`)
		case <-r.Context().Done():
		}
	}))
	defer server.Close()
	cluster, err := Connect(&rest.Config{Host: server.URL + "/prefix"})
	require.NoError(t, err)
	client, err := cluster.discoveryClient()
	require.NoError(t, err)

	found, err := client.ServerGroups()
	require.NoError(t, err)
	require.Len(t, found.Groups, 2)
}
