// Package login signs a team's people in by OIDC. A session is a sealed cookie, so the server keeps nothing.
package login

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"
	"golang.org/x/time/rate"

	"github.com/belay/belay/internal/util/text"
)

const (
	providerTimeout = 15 * time.Second
	// attemptLifetime is how long a person may stay at the provider.
	attemptLifetime = 10 * time.Minute
	callbackPath    = "/callback"
)

// Config says how people sign in. Its claims and prefixes should be those of the API server, so that names agree.
type Config struct {
	// URL is the console's own.
	URL                            *url.URL
	Issuer, ClientID, ClientSecret string
	// SessionKey seals the cookies.
	SessionKey string
	Scopes     []string
	Claims     Claims
	Lifetime   time.Duration
	// Show writes a page.
	Show func(w http.ResponseWriter, r *http.Request, code int, notice Notice)
}

// Notice is a page with one message and one link.
type Notice struct{ Title, Message, Link, Label string }

type gate struct {
	Config
	oauth              oauth2.Config
	verifier           *oidc.IDTokenVerifier
	client             *http.Client
	sessions, attempts cookie
	// exchanges bounds the calls to the provider that visitors with no session can cause.
	exchanges *rate.Limiter
}

// attempt is a sign-in that has been sent to the provider.
type attempt struct{ State, Nonce, Verifier, Return string }

// Require asks the provider for its settings, and returns a handler that passes on only the requests of a Person.
func Require(ctx context.Context, config Config, next http.Handler) (http.Handler, error) {
	g := &gate{Config: config, client: &http.Client{Timeout: providerTimeout}, exchanges: rate.NewLimiter(10, 50)}
	provider, err := oidc.NewProvider(oidc.ClientContext(ctx, g.client), config.Issuer)
	if err != nil {
		return nil, fmt.Errorf("asking the OIDC provider for its settings: %w", err)
	}
	g.verifier = provider.Verifier(&oidc.Config{ClientID: config.ClientID})
	g.oauth = oauth2.Config{
		ClientID:     config.ClientID,
		ClientSecret: config.ClientSecret,
		Endpoint:     provider.Endpoint(),
		RedirectURL:  config.URL.JoinPath(callbackPath).String(),
		Scopes:       append([]string{oidc.ScopeOpenID}, config.Scopes...),
	}
	g.sessions, err = newCookie(config, "session", config.Lifetime)
	if err != nil {
		return nil, err
	}
	g.attempts, err = newCookie(config, "login", attemptLifetime)
	mux := http.NewServeMux()
	mux.HandleFunc("GET "+callbackPath, g.finish)
	mux.HandleFunc("POST /logout", g.signOut)
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) { g.admit(w, r, next) })
	return mux, err
}

func (g *gate) admit(w http.ResponseWriter, r *http.Request, next http.Handler) {
	var person Person
	mode := r.Header.Get("Sec-Fetch-Mode")
	switch {
	case g.sessions.read(r, &person) == nil:
		next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), personKey{}, person)))
	case r.Method == http.MethodGet && (mode == "" || mode == "navigate"):
		g.begin(w, r)
	default: // neither a form nor the script can follow to the provider
		g.Show(w, r, http.StatusUnauthorized, Notice{
			Title: "Your session has ended", Message: "Nothing was changed. Sign in, and look again.",
			Link: localPath(r.URL), Label: "Sign in",
		})
	}
}

// localPath is the address as one that cannot lead to another site.
func localPath(address *url.URL) string {
	local := url.URL{Path: "/" + strings.TrimLeft(address.Path, `/\`), RawQuery: address.RawQuery}
	return local.String()
}

func (g *gate) begin(w http.ResponseWriter, r *http.Request) {
	a := attempt{State: rand.Text(), Nonce: rand.Text(), Verifier: oauth2.GenerateVerifier(), Return: localPath(r.URL)}
	if err := g.attempts.write(w, a); err != nil {
		g.refuse(w, r, errors.New("the address is too long"))
		return
	}
	address := g.oauth.AuthCodeURL(a.State, oidc.Nonce(a.Nonce), oauth2.S256ChallengeOption(a.Verifier))
	http.Redirect(w, r, address, http.StatusSeeOther)
}

func (g *gate) finish(w http.ResponseWriter, r *http.Request) {
	var a attempt
	if g.attempts.read(r, &a) != nil || r.FormValue("state") != a.State {
		g.refuse(w, r, errors.New("it was not begun in this browser, or has taken too long"))
		return
	}
	g.attempts.clear(w)
	person, err := g.identify(r, a)
	if err != nil {
		g.refuse(w, r, err)
		return
	}
	if err := g.sessions.write(w, person); err != nil {
		g.refuse(w, r, errors.New("you are in more groups than a cookie holds; have the provider send fewer"))
		return
	}
	http.Redirect(w, r, a.Return, http.StatusSeeOther)
}

func (g *gate) identify(r *http.Request, a attempt) (Person, error) {
	if refusal := r.FormValue("error"); refusal != "" {
		return Person{}, errors.New("the provider says " + refusal)
	}
	if !g.exchanges.Allow() {
		return Person{}, errors.New("too many are signing in just now")
	}
	ctx := oidc.ClientContext(r.Context(), g.client)
	token, err := g.oauth.Exchange(ctx, r.FormValue("code"), oauth2.VerifierOption(a.Verifier))
	if err != nil { // its text may have the provider's whole answer
		return Person{}, errors.New("the provider has not taken its code back")
	}
	raw, _ := token.Extra("id_token").(string)
	verified, err := g.verifier.Verify(ctx, raw)
	if err != nil {
		return Person{}, err
	}
	if verified.Nonce != a.Nonce {
		return Person{}, errors.New("the provider's token is for another sign-in")
	}
	var claims map[string]json.RawMessage
	if err := verified.Claims(&claims); err != nil {
		return Person{}, err
	}
	return g.Claims.person(g.Issuer, claims)
}

func (g *gate) refuse(w http.ResponseWriter, r *http.Request, why error) {
	g.Show(w, r, http.StatusUnauthorized, Notice{
		Title: "You could not be signed in", Message: text.Line(why.Error(), 300), Link: "/", Label: "Try again",
	})
}

func (g *gate) signOut(w http.ResponseWriter, r *http.Request) {
	g.sessions.clear(w)
	g.Show(w, r, http.StatusOK, Notice{
		Title: "You are signed out", Message: "Your provider may still know you.", Link: "/", Label: "Sign in",
	})
}
