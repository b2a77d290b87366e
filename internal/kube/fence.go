package kube

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/belay/belay/internal/rules/trouble"
)

// Lease says for how much longer its holder may write to the cluster.
type Lease func() time.Duration

type leaseKey struct{}

// Fenced returns a context whose writes are sent only while the lease lasts, and are cancelled when it runs out. The
// lease is looked at last, after any wait for the client's rate limit or for credentials. A nil lease lifts the fence.
func Fenced(ctx context.Context, lease Lease) context.Context {
	return context.WithValue(ctx, leaseKey{}, lease)
}

var errFenced = trouble.Outage("the run could not renew its lease in time, so it writes nothing until it has")

// fence is the transport that enforces a context's lease.
type fence struct{ next http.RoundTripper }

func (f fence) RoundTrip(request *http.Request) (*http.Response, error) {
	lease, _ := request.Context().Value(leaseKey{}).(Lease)
	if lease == nil || request.Method == http.MethodGet || request.URL.Query().Has("dryRun") {
		return f.next.RoundTrip(request)
	}
	if lease() <= 0 {
		if request.Body != nil {
			_ = request.Body.Close() // a transport must, whatever it returns
		}
		return nil, errFenced
	}

	// The context ends with the request's own, once the reply has been read.
	ctx, cancel := context.WithCancelCause(request.Context())
	answered := make(chan struct{})
	defer close(answered)
	go func() {
		for left := lease(); left > 0; left = lease() {
			select {
			case <-answered:
				return
			case <-time.After(left):
			}
		}
		cancel(errFenced)
	}()
	response, err := f.next.RoundTrip(request.WithContext(ctx))
	if err != nil && errors.Is(context.Cause(ctx), errFenced) {
		return nil, errFenced
	}
	return response, err
}
