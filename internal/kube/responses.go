package kube

import (
	"context"
	"net/http"
	"time"
)

type throttleKey struct{}

// OnThrottle has notice called whenever the server tells a request of this context to come back later.
// client-go waits out Retry-After by itself, and would otherwise leave a run looking idle.
func OnThrottle(ctx context.Context, notice func(status string)) context.Context {
	return context.WithValue(ctx, throttleKey{}, notice)
}

type warningKey struct{}

// OnWarning has notice called with each warning that the server gives to a request of this context.
func OnWarning(ctx context.Context, notice func(warning string)) context.Context {
	return context.WithValue(ctx, warningKey{}, notice)
}

type warningReader struct{}

func (warningReader) HandleWarningHeaderWithContext(ctx context.Context, _ int, _, warning string) {
	if notice, wanted := ctx.Value(warningKey{}).(func(string)); wanted {
		notice(warning)
	}
}

// responseReader learns the server's time, and its throttling, from replies.
type responseReader struct {
	cluster *Cluster
	next    http.RoundTripper
}

func (r responseReader) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := r.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if date, err := http.ParseTime(response.Header.Get("Date")); err == nil {
		r.cluster.server().skew.Store(int64(time.Until(date)))
	}
	throttled := response.StatusCode >= http.StatusTooManyRequests && response.Header.Get("Retry-After") != ""
	if notice, wanted := request.Context().Value(throttleKey{}).(func(string)); wanted && throttled {
		notice(response.Status)
	}
	return response, nil
}

// SharedTime turns a time of this machine's into one that can be compared with another's. The API server tells its own
// only to the second, so a clock that agrees with that is left as it is.
func (c *Cluster) SharedTime(local time.Time) time.Time {
	const agreement = 3 * time.Second
	if skew := time.Until(c.Now()); skew.Abs() > agreement {
		return local.Add(skew).UTC()
	}
	return local.UTC()
}
