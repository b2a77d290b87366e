package console

import (
	"net/http"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/time/rate"
)

const (
	largestRequest = 256 << 10

	contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
)

// Protect answers only under the given host, refuses what another site has a browser send, and lets a page load nothing
// from elsewhere. A probe comes by the pod's address, and learns nothing.
func Protect(host string, next http.Handler) http.Handler {
	next = http.NewCrossOriginProtection().Handler(http.MaxBytesHandler(next, largestRequest))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentPolicy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cross-Origin-Opener-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		if !strings.EqualFold(r.Host, host) && r.URL.Path != "/healthz" {
			http.Error(w, "this request was meant for another site", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// limits bounds each person's requests. An open page asks every few seconds, and a person decides far less often.
type limits struct {
	byVisitor *lru.Cache[string, *rate.Limiter]
}

func newLimits() *limits {
	byVisitor, _ := lru.New[string, *rate.Limiter](10_000) // it fails only for a size below one
	return &limits{byVisitor}
}

func (l *limits) allow(person, method string) bool {
	limiter := rate.NewLimiter(10, 100)
	if method == http.MethodPost {
		limiter = rate.NewLimiter(1, 20)
		person = "POST " + person
	} else {
		person = "GET " + person
	}
	if known, found, _ := l.byVisitor.PeekOrAdd(person, limiter); found {
		limiter = known
	}
	return limiter.Allow()
}
