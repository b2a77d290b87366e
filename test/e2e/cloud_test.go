package e2e

import (
	"context"
	"net"
	"net/http"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/api/proxy"
	"go.temporal.io/api/workflowservice/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
)

// cloud is a proxy that, like Temporal Cloud with an API key, serves neither the health check nor the operator API.
type cloud struct {
	// direct reaches the server behind it, and the world's own commands go through it.
	world
	direct world
	// throttled is how many more visibility calls are refused, and version is the one that it tells.
	throttled atomic.Int32
	version   atomic.Pointer[string]
	// starting keeps every call waiting for as long as it is locked.
	starting sync.RWMutex

	mu    sync.Mutex
	calls map[string]int
}

func (w world) cloud() *cloud {
	c := &cloud{direct: w.team(), calls: map[string]int{}}
	c.version.Store(new(""))
	_, address, _ := strings.Cut(c.direct.env[len(c.direct.env)-1], "=")
	behind, err := grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(w.t, err)
	service, err := proxy.NewWorkflowServiceProxyServer(
		proxy.WorkflowServiceProxyOptions{Client: workflowservice.NewWorkflowServiceClient(behind)})
	require.NoError(w.t, err)
	refuse := func(any, grpc.ServerStream) error {
		return status.Error(codes.PermissionDenied, "Request unauthorized.")
	}
	server := grpc.NewServer(grpc.UnaryInterceptor(c.intercept), grpc.UnknownServiceHandler(refuse))
	workflowservice.RegisterWorkflowServiceServer(server, service)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(w.t, err)
	go func() { _ = server.Serve(listener) }()
	w.t.Cleanup(func() {
		server.Stop()
		_ = behind.Close()
	})
	c.world = w.with("TEMPORAL_ADDRESS=" + listener.Addr().String())
	return c
}

func (c *cloud) intercept(
	ctx context.Context, request any, info *grpc.UnaryServerInfo, next grpc.UnaryHandler,
) (any, error) {
	c.starting.RLock()
	c.starting.RUnlock() //nolint:staticcheck // it only waits
	method := path.Base(info.FullMethod)
	c.mu.Lock()
	c.calls[method]++
	c.mu.Unlock()
	if method == "CountWorkflowExecutions" && c.throttled.Add(-1) >= 0 {
		return nil, status.Error(codes.ResourceExhausted, "namespace rate limit exceeded")
	}
	reply, err := next(ctx, request)
	if system, is := reply.(*workflowservice.GetSystemInfoResponse); is && err == nil {
		system.ServerVersion = *c.version.Load()
	}
	return reply, err
}

func (c *cloud) count(method string) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.calls[method]
}

func TestAWorkerLivesWithinTemporalCloudsLimits(t *testing.T) {
	c := newWorld(t).cloud()
	c.belay("worker").exits(1, "tcld namespace search-attributes add", "--search-attribute BelayPhase=Keyword")
	require.Zero(t, c.direct.worker().stop(syscall.SIGTERM)) // which adds them

	c.throttled.Store(4)
	c.starting.Lock()
	address := "127.0.0.1:" + c.freePort()
	answers := func(page string) int {
		code, _ := fetch("http://" + address + page)
		return code
	}
	worker := c.belay("worker", "--listen", address)
	c.until(func() bool { return answers("/healthz") == http.StatusOK })
	require.Equal(t, http.StatusServiceUnavailable, answers("/readyz"))
	c.starting.Unlock()
	worker.says("Started Worker")
	require.Equal(t, http.StatusOK, answers("/readyz"))

	before := c.count("CountWorkflowExecutions")
	for range 20 {
		require.Equal(t, http.StatusOK, answers("/metrics"))
	}
	require.Less(t, c.count("CountWorkflowExecutions")-before, 20, "there are four for each scrape")

	began := time.Now()
	c.deploy(c.yaml(deployment("web", "image: app")), "--soak=4s").exits(0)
	allowed := int(time.Since(began) / (2 * time.Second))
	require.LessOrEqual(t, c.count("RecordActivityTaskHeartbeat"), allowed)
	require.Zero(t, worker.stop(syscall.SIGTERM))
}

func TestAnOlderTemporalIsRefused(t *testing.T) {
	c := newWorld(t).cloud()
	c.version.Store(new("1.24.2"))
	c.belay("worker").exits(1, "1.24.2, and Belay needs 1.25")
	c.deploy(c.yaml(configMap("a"))).exits(1, "1.24.2, and Belay needs 1.25")
	c.belay("status", "shop").exits(1, "not found")
}

func TestAWorkerWithProbesWaitsForItsTemporal(t *testing.T) {
	w := newWorld(t)
	port := w.freePort()
	early := w.with("TEMPORAL_ADDRESS=127.0.0.1:" + port)
	early.belay("worker").exits(1, "reaching Temporal")
	address := "127.0.0.1:" + w.freePort()
	worker := early.belay("worker", "--listen", address).says("waiting for Temporal")
	code, _ := fetch("http://" + address + "/healthz")
	require.Equal(t, http.StatusOK, code)
	require.Zero(t, early.belay("worker", "--listen", "127.0.0.1:0").says("waiting for Temporal").stop(syscall.SIGTERM))

	w.teamOn(port)
	worker.says("Started Worker")
	require.Zero(t, worker.stop(syscall.SIGTERM))
}
