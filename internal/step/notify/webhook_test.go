package notify

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// hookThat serves a webhook whose answer depends on the request's number, from 1, and lists what it was sent.
func hookThat(t *testing.T, answer func(n int, w http.ResponseWriter, r *http.Request)) (webhook, func() []string) {
	var mu sync.Mutex
	var requests []string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		mu.Lock()
		requests = append(requests, r.Method+" "+r.URL.Path+" "+string(body))
		n := len(requests)
		mu.Unlock()
		answer(n, w, r)
	}))
	t.Cleanup(server.Close)
	hook := webhook{transport: &http.Transport{}, onTry: func(context.Context, error) {}}
	hook.URL = server.URL + "/token"
	return hook, func() []string {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(requests)
	}
}

func TestDelivery(t *testing.T) {
	const first, moved = "POST /token news", "POST /moved news"
	redirect := func(code int, to string) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, to, code) }
	}
	status := func(code int) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) }
	}
	for name, c := range map[string]struct {
		firstAnswer http.HandlerFunc
		requests    []string
		failure     string
	}{
		"moved for good":  {redirect(301, "/moved"), []string{first, moved}, ""},
		"moved for now":   {redirect(302, "/moved"), []string{first, moved}, ""},
		"moved, as POST":  {redirect(307, "/moved"), []string{first, moved}, ""},
		"taken":           {redirect(303, "/receipt"), []string{first}, ""},
		"sent to a login": {redirect(302, "http://login.invalid/"), []string{first}, "redirects to another host"},
		"down once":       {status(502), []string{first, first}, ""},
		"gone":            {status(404), []string{first}, "it answered 404"},
		"hanging once": {
			func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }, []string{first, first}, "",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			hook, requests := hookThat(t, func(n int, w http.ResponseWriter, r *http.Request) {
				if n == 1 {
					c.firstAnswer(w, r)
				}
			})
			err := hook.deliver(t.Context(), []byte("news"))
			require.Equal(t, c.requests, requests())
			if c.failure == "" {
				require.NoError(t, err)
				return
			}
			require.ErrorContains(t, err, c.failure)
			require.NotContains(t, err.Error(), "token")
		})
	}
}

func TestTheNextTryComesNoSoonerThanTheWebhookAsksAndAfterTheRunHasGoneOn(t *testing.T) {
	tries := make(chan time.Time, 2)
	hook, _ := hookThat(t, func(n int, w http.ResponseWriter, _ *http.Request) {
		tries <- time.Now()
		if n == 1 {
			w.Header().Set("Retry-After", "3")
			w.WriteHeader(http.StatusTooManyRequests)
		}
	})
	results := make(chan error, 2)
	hook.onTry = func(_ context.Context, err error) { results <- err }
	require.ErrorIs(t, hook.send(t.Context(), Message{Document: "news"}), errNoAnswer)
	require.ErrorContains(t, <-results, "429")
	require.NoError(t, <-results)
	first := <-tries
	require.GreaterOrEqual(t, (<-tries).Sub(first), 3*time.Second)
}
