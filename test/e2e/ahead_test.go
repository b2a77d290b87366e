package e2e

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestWhatWasReadBesideASlowCheckpointIsReadAgain(t *testing.T) {
	w := newWorld(t)
	var hasRecord, isStalling, hasStalled atomic.Bool
	resume := make(chan struct{})
	slow := w.behind(func(reply http.ResponseWriter, r *http.Request, cluster http.Handler) {
		switch {
		case r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/secrets"):
			defer func() { hasRecord.Store(w.get("v1/Secret/sh.helm.release.v1.shop.v1") != nil) }()
		case r.Method == http.MethodPut && hasRecord.Load() && !isStalling.Swap(true):
			time.Sleep(2 * time.Second) // the fault: the apply's checkpoint is slow
			hasStalled.Store(true)
			select {
			case <-resume:
			case <-r.Context().Done():
			}
		}
		cluster.ServeHTTP(reply, r)
	})
	run := slow.deploy(w.chart(configMap("a")))
	w.until(hasStalled.Load)
	w.apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {theirs: x}}")
	close(resume)
	run.exits(3, "belongs to no release")
	require.Empty(t, w.get("v1/ConfigMap/a").GetAnnotations())
}
