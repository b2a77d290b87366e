package login

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/belay/belay/internal/util/text"
)

const (
	// attemptLifetime is how long a person may stay at the provider.
	attemptLifetime = 10 * time.Minute
	// mostAttempts bounds the cookies of one browser's tabs, which a proxy would refuse at some point.
	mostAttempts = 10
	// longestReturn keeps the address of the provider's page within what any server takes.
	longestReturn = 600
)

// attempt is a sign-in that has been sent to the provider. Each has a cookie of its own, so that tabs do not disturb
// one another.
type attempt struct{ Nonce, Verifier string }

// The state has the attempt's ID and the page to return to, which so outlasts any failure.
func stateOf(id, page string) string {
	return id + "." + base64.RawURLEncoding.EncodeToString([]byte(page))
}

func splitState(state string) (id, page string) {
	id, encoded, _ := strings.Cut(state, ".")
	decoded, _ := base64.RawURLEncoding.DecodeString(encoded) // what cannot be read leads to the overview
	return id, localPath(string(decoded))
}

func (g *gate) begin(w http.ResponseWriter, r *http.Request) {
	page := r.URL.RequestURI()
	if len(page) > longestReturn {
		page = text.Cap(r.URL.EscapedPath(), longestReturn)
	}
	id, a := rand.Text(), attempt{Nonce: rand.Text(), Verifier: oauth2.GenerateVerifier()}
	g.attempts.keepNewest(w, r, mostAttempts-1)
	if err := g.attempts.named(id).write(w, a); err != nil {
		g.refuse(w, r, page, err)
		return
	}
	address := g.oauth.AuthCodeURL(stateOf(id, page), oidc.Nonce(a.Nonce), oauth2.S256ChallengeOption(a.Verifier))
	http.Redirect(w, r, address, http.StatusSeeOther)
}

func (g *gate) finish(w http.ResponseWriter, r *http.Request) {
	id, page := splitState(r.FormValue("state"))
	var a attempt
	if g.attempts.named(id).read(r, &a) != nil {
		if _, err := g.visitorOf(r); err == nil { // as when a person goes back to the provider's page
			http.Redirect(w, r, page, http.StatusSeeOther)
			return
		}
		g.refuse(w, r, page, errors.New("the sign-in was not begun in this browser, or has taken too long"))
		return
	}
	g.attempts.named(id).clear(w)
	person, err := g.identify(r, a)
	if err == nil {
		err = g.startSession(w, person)
	}
	if err != nil {
		g.refuse(w, r, page, err)
		return
	}
	if person.GroupsLeftOut {
		g.Logger.Warn("The provider has left a person's groups out, since they are too many", "name", person.Name)
	}
	http.Redirect(w, r, page, http.StatusSeeOther)
}

func (g *gate) identify(r *http.Request, a attempt) (Person, error) {
	if code := r.FormValue("error"); code != "" {
		return Person{}, g.refusalOf(code, r.FormValue("error_description"))
	}
	if !g.exchanges.Allow() {
		return Person{}, errors.New("too many people are signing in just now")
	}
	ctx := oidc.ClientContext(r.Context(), g.client)
	token, err := g.oauth.Exchange(ctx, r.FormValue("code"), oauth2.VerifierOption(a.Verifier))
	if refusal, isRefusal := errors.AsType[*oauth2.RetrieveError](err); isRefusal { // whose text has the whole answer
		return Person{}, g.refusalOf(cmp.Or(refusal.ErrorCode, refusal.Response.Status), refusal.ErrorDescription)
	}
	if err != nil {
		return Person{}, fmt.Errorf("asking the provider for your token: %w", err)
	}
	claims, err := g.claimsOf(ctx, token, a.Nonce)
	if err != nil {
		return Person{}, err
	}
	return g.Claims.person(g.Issuer, claims)
}

// refusalOf words the provider's own error, and says which setting it points to.
func (g *gate) refusalOf(code, description string) error {
	said := "the sign-in provider refused the request: " + strings.TrimSuffix(code+": "+description, ": ")
	said = text.NewMask(text.Credential(g.ClientSecret)).Line(said, 300)
	switch code {
	case "invalid_client", "unauthorized_client":
		return fmt.Errorf("%s. Check the console's client ID and client secret", said)
	case "invalid_scope":
		return fmt.Errorf("%s. The console asks for the scopes %s, so remove any that the provider does not know "+
			"from its settings", said, strings.Join(g.oauth.Scopes, ", "))
	default:
		return errors.New(said)
	}
}

// claimsOf asks for the person's details if the token lacks them. The standard lets a provider keep them there.
func (g *gate) claimsOf(
	ctx context.Context, token *oauth2.Token, nonce string,
) (claims map[string]json.RawMessage, _ error) {
	raw, _ := token.Extra("id_token").(string)
	verified, err := g.provider.Verifier(&oidc.Config{ClientID: g.ClientID}).Verify(ctx, raw)
	if err != nil {
		return nil, err
	}
	if verified.Nonce != nonce {
		return nil, errors.New("the provider's token belongs to another sign-in")
	}
	if err := verified.Claims(&claims); err != nil {
		return nil, err
	}
	if claims[g.Claims.Username] != nil || g.provider.UserInfoEndpoint() == "" {
		return claims, nil
	}
	details, err := g.provider.UserInfo(ctx, oauth2.StaticTokenSource(token))
	if err != nil {
		return nil, fmt.Errorf("asking the provider who you are: %w", err)
	}
	if details.Subject != verified.Subject {
		return nil, errors.New("the provider's user details and its token are for different people")
	}
	return claims, details.Claims(&claims)
}

func (g *gate) refuse(w http.ResponseWriter, r *http.Request, page string, why error) {
	message := text.Line(why.Error(), 600)
	if g.exchanges.Allow() {
		g.Logger.Warn("A sign-in has failed", "error", message)
	}
	g.pages.ShowNotice(w, r, http.StatusUnauthorized, Notice{
		Title: "You could not be signed in", Message: message, Link: localPath(page), Label: "Try again",
	})
}
