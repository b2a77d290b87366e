package notify

import (
	"math"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/belay/belay/release"
)

func TestRetryAfterIsSecondsOrADate(t *testing.T) {
	now := time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	for header, want := range map[string]time.Duration{
		"": 0, "soon": 0, "-1": 0, "30": 30 * time.Second, "99999999999999999999": math.MaxUint32 * time.Second,
		"Thu, 01 Jan 2026 12:01:00 GMT": time.Minute, "Thu, 01 Jan 2026 11:00:00 GMT": 0,
	} {
		require.Equal(t, want, retryAfter(header, now), header)
	}
}

func TestTheSecondTryComesNoSoonerThanTheWebhookAsks(t *testing.T) {
	for header, delay := range map[string]time.Duration{"": 0, "1": time.Second, "3": 3 * time.Second} {
		t.Run(header, func(t *testing.T) {
			t.Parallel()
			tries := make(chan time.Time, 2)
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				tries <- time.Now()
				w.Header().Set("Retry-After", header)
				w.WriteHeader(http.StatusTooManyRequests)
			}))
			defer server.Close()
			_ = send(t.Context(), &http.Transport{}, release.Webhook{URL: server.URL}, "news", "") // both are refused
			require.Eventually(t, func() bool { return len(tries) == 2 }, time.Minute, 10*time.Millisecond)
			first := <-tries
			require.GreaterOrEqual(t, (<-tries).Sub(first), delay)
		})
	}
}
