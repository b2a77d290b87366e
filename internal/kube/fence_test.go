package kube

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
)

func TestAFencedContextWritesOnlyWhileItsLeaseLasts(t *testing.T) {
	var left atomic.Int64
	var writes atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet && !r.URL.Query().Has("dryRun") {
			writes.Add(1)
		}
		if strings.Contains(r.URL.Path, "/stuck/") {
			_, _ = io.Copy(io.Discard, r.Body) // the server notices a cancellation only after that
			left.Store(0)
			<-r.Context().Done()
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"apiVersion": "v1", "kind": "Secret"}`)
	}))
	defer server.Close()
	cluster, err := Connect(&rest.Config{Host: server.URL})
	require.NoError(t, err)
	ctx := Fenced(t.Context(), func() time.Duration { return time.Duration(left.Load()) })
	create := func(ctx context.Context, namespace string, dryRun ...string) error {
		_, err := cluster.Secrets(namespace).Create(ctx, &core.Secret{}, meta.CreateOptions{DryRun: dryRun})
		return err
	}

	left.Store(int64(time.Millisecond))
	require.NoError(t, create(ctx, "a"), "a lease that keeps being renewed")
	require.ErrorIs(t, create(ctx, "stuck"), errFenced, "a write in flight when the lease runs out")
	require.ErrorIs(t, create(ctx, "a"), errFenced)
	require.EqualValues(t, 2, writes.Load())

	_, err = cluster.Secrets("a").Get(ctx, "any", meta.GetOptions{})
	require.NoError(t, err)
	require.NoError(t, create(ctx, "a", meta.DryRunAll))
	require.NoError(t, create(Fenced(ctx, nil), "a"))
}
