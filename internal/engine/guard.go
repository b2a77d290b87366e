package engine

import (
	"crypto/subtle"
	"net"
	"net/http"
	"strings"
)

// guard keeps out other local users, by the token, and web pages, by the Host and Origin headers.
type guard struct {
	address, token string
	next           http.Handler
}

func (g guard) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch {
	case g.isCrossSite(r):
		http.Error(w, "this request comes from, or was meant for, another site", http.StatusForbidden)
	case r.Method == http.MethodGet && g.valid(r.URL.Query().Get("token")):
		g.logIn(w, r)
	case g.isLoggedIn(r):
		g.next.ServeHTTP(w, r)
	default:
		http.Error(w, "open the address that `belay ui` prints", http.StatusUnauthorized)
	}
}

func (g guard) isCrossSite(r *http.Request) bool {
	origin := r.Header.Get("Origin")
	foreignOrigin := origin != "" && origin != "http://"+g.address
	return r.Host != g.address || foreignOrigin
}

func (g guard) isLoggedIn(r *http.Request) bool {
	if cookie, err := r.Cookie(g.cookieName()); err == nil && g.valid(cookie.Value) {
		return true
	}
	return g.valid(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
}

// logIn moves the token from the URL into a cookie, since it must not stay in the address bar.
func (g guard) logIn(w http.ResponseWriter, r *http.Request) {
	//nolint:gosec // Secure would need TLS, which a browser has no way to trust on loopback
	http.SetCookie(w, &http.Cookie{
		Name:     g.cookieName(),
		Value:    g.token,
		Path:     "/",
		HttpOnly: true,
		SameSite: http.SameSiteLaxMode,
	})
	target := "/" + strings.TrimLeft(r.URL.EscapedPath(), "/") // two slashes would name another site
	query := r.URL.Query()
	query.Del("token")
	if len(query) > 0 {
		target += "?" + query.Encode()
	}
	http.Redirect(w, r, target, http.StatusSeeOther)
}

// cookieName has the port in it. Cookies do not tell ports apart, so each engine needs a name of its own.
func (g guard) cookieName() string {
	_, port, _ := net.SplitHostPort(g.address) // it is a listener's
	return "belay-" + port
}

func (g guard) valid(token string) bool {
	return subtle.ConstantTimeCompare([]byte(token), []byte(g.token)) == 1
}
