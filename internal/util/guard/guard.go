// Package guard protects a web page on loopback, so that only someone who has its link can open it.
package guard

import (
	"crypto/subtle"
	"net"
	"net/http"
	"strings"
)

// Guard keeps out other local users, by the token, and web pages, by the Host and Origin headers.
type Guard struct {
	Address, Token string
	// Command is the one that prints the link.
	Command string
	Next    http.Handler
}

func (g Guard) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch {
	case g.isCrossSite(r):
		http.Error(w, "this request comes from, or was meant for, another site", http.StatusForbidden)
	case r.Method == http.MethodGet && g.valid(r.URL.Query().Get("token")):
		g.logIn(w, r)
	case g.isLoggedIn(r):
		g.Next.ServeHTTP(w, r)
	default:
		http.Error(w, "open the address that `"+g.Command+"` prints", http.StatusUnauthorized)
	}
}

func (g Guard) isCrossSite(r *http.Request) bool {
	origin := r.Header.Get("Origin")
	foreignOrigin := origin != "" && origin != "http://"+g.Address
	return r.Host != g.Address || foreignOrigin
}

func (g Guard) isLoggedIn(r *http.Request) bool {
	if cookie, err := r.Cookie(g.cookieName()); err == nil && g.valid(cookie.Value) {
		return true
	}
	return g.valid(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
}

// logIn moves the token from the URL into a cookie, since it must not stay in the address bar.
func (g Guard) logIn(w http.ResponseWriter, r *http.Request) {
	//nolint:gosec // Secure would need TLS, which a browser has no way to trust on loopback
	http.SetCookie(w, &http.Cookie{
		Name:     g.cookieName(),
		Value:    g.Token,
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

// cookieName has the port in it. Cookies do not tell ports apart, so each server needs a name of its own.
func (g Guard) cookieName() string {
	_, port, _ := net.SplitHostPort(g.Address) // it is a listener's
	return "belay-" + port
}

func (g Guard) valid(token string) bool {
	return subtle.ConstantTimeCompare([]byte(token), []byte(g.Token)) == 1
}
