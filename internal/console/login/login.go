// Package login signs people in to a team's console with OIDC. A session is an encrypted cookie, and the cluster stores
// only the list of sessions that have been signed out.
//
//	login.go     lets a request through, or sends its browser to sign in
//	provider.go  the redirect to the provider, and its callback
//	session.go   what the cookie holds, and signing out
//	person.go    the name and the groups in a token
package login

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/oauth2"
	"golang.org/x/time/rate"
)

const (
	providerTimeout = 15 * time.Second
	callbackPath    = "/callback"
	// noticePath has the pages that a form leads to, since the browser lets no form lead on to the provider.
	noticePath = "/sign-in"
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
	SignOuts   SignOuts
	Logger     *slog.Logger
}

// Pages are those that a login guards.
type Pages interface {
	http.Handler
	// ShowNotice writes a page. It also shows whatever text the request's form has brought.
	ShowNotice(w http.ResponseWriter, r *http.Request, code int, notice Notice)
	// KeepTyped keeps the text of a form that has come after its sender's session ended. It returns the address of the
	// page that has the text again.
	KeepTyped(r *http.Request, name string) (address string)
}

// Notice is a page with one message and one link.
type Notice struct{ Title, Message, Link, Label string }

type gate struct {
	Config
	pages              Pages
	provider           *oidc.Provider
	oauth              oauth2.Config
	client             *http.Client
	sessions, attempts cookie
	// groups has the lists that are too long for a cookie, by their digests.
	groups *lru.Cache[string, []string]
	// exchanges bounds the calls to the provider, and the lines in the log, that visitors with no session can cause.
	exchanges *rate.Limiter
}

// Require asks the provider for its settings, and returns a handler that passes on only the requests of a Person.
func Require(ctx context.Context, config Config, pages Pages) (_ http.Handler, err error) {
	g := &gate{Config: config, pages: pages, client: &http.Client{Timeout: providerTimeout}}
	g.exchanges = rate.NewLimiter(10, 50)
	g.groups, _ = lru.New[string, []string](5000) // it fails only for a size below one
	g.provider, err = oidc.NewProvider(oidc.ClientContext(ctx, g.client), config.Issuer)
	if err != nil {
		return nil, fmt.Errorf("asking the OIDC provider for its settings: %w", err)
	}
	g.oauth = oauth2.Config{
		ClientID:     config.ClientID,
		ClientSecret: config.ClientSecret,
		Endpoint:     g.provider.Endpoint(),
		RedirectURL:  config.URL.JoinPath(callbackPath).String(),
		Scopes:       append([]string{oidc.ScopeOpenID}, config.Scopes...),
	}
	g.sessions, err = newCookie(config, "person", config.Lifetime+knownAfterwards)
	if err != nil {
		return nil, err
	}
	g.attempts, err = newCookie(config, "login", attemptLifetime)
	mux := http.NewServeMux()
	mux.HandleFunc("GET "+callbackPath, g.finish)
	mux.HandleFunc("GET "+noticePath, g.showNotice)
	mux.HandleFunc("POST /logout", g.signOut)
	mux.HandleFunc("/", g.admit)
	return mux, err
}

func (g *gate) admit(w http.ResponseWriter, r *http.Request) {
	visitor, err := g.visitorOf(r)
	mode := r.Header.Get("Sec-Fetch-Mode")
	switch {
	case err == nil:
		g.pages.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), visitorKey{}, visitor)))
	case r.Method == http.MethodGet && (mode == "" || mode == "navigate"):
		g.begin(w, r)
	case r.Method == http.MethodPost && errors.Is(err, errLapsed):
		query := url.Values{"then": {g.pages.KeepTyped(r, visitor.Name)}}
		http.Redirect(w, r, noticePath+"?"+query.Encode(), http.StatusSeeOther)
	default: // neither a form nor the script can follow to the provider
		g.pages.ShowNotice(w, r, http.StatusUnauthorized, Notice{
			Title: "You are not signed in", Message: "Nothing was changed. Sign in, and look again.",
			Link: localPath(r.URL.RequestURI()), Label: "Sign in",
		})
	}
}

func (g *gate) showNotice(w http.ResponseWriter, r *http.Request) {
	if then := r.FormValue("then"); then != "" {
		g.pages.ShowNotice(w, r, http.StatusUnauthorized, Notice{
			Title: "Your sign-in has expired", Message: "Nothing was changed, and what you have typed is kept.",
			Link: localPath(then), Label: "Sign in, and continue",
		})
		return
	}
	g.pages.ShowNotice(w, r, http.StatusOK, Notice{
		Title: "You are signed out", Message: "You may still be signed in at your provider.",
		Link: "/", Label: "Sign in",
	})
}

// localPath is the address as one that cannot lead to another site.
func localPath(address string) string {
	parsed, err := url.ParseRequestURI(address)
	if err != nil {
		return "/"
	}
	local := url.URL{Path: "/" + strings.TrimLeft(parsed.Path, `/\`), RawQuery: parsed.RawQuery}
	return local.String()
}
