package kube

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"strings"
	"sync"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"

	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/util/subprocess"
)

// client-go keeps one oidc provider a process for each issuer, so a second caller would get the first one's tokens.
// Each connection therefore holds its own, and has them refreshed by client-go's provider in a child process.
const (
	oidcProvider                = "oidc"
	refreshJob   subprocess.Job = "oidc-refresh"

	idTokenKey = "id-token"
	// refreshAhead is client-go's own margin.
	refreshAhead = 10 * time.Second
)

func init() { subprocess.ServeCall(refreshJob, refresh) }

// UserEntry is the place in a kubeconfig where a user's tokens are saved.
type UserEntry struct {
	File string `json:"file"`
	Name string `json:"name"`
}

// oidcSettings are the provider's part of a kubeconfig, tokens included.
type oidcSettings map[string]string

// claims reads the ID token without verifying it, which is the API server's to do. They are zero if it cannot be read.
func (s oidcSettings) claims() (subject string, expiry time.Time) {
	var claims struct {
		Subject string  `json:"sub"`
		Expiry  float64 `json:"exp"`
	}
	if parts := strings.Split(s[idTokenKey], "."); len(parts) == 3 {
		payload, _ := base64.RawURLEncoding.DecodeString(parts[1]) // the provider reports a token that is malformed
		_ = json.Unmarshal(payload, &claims)
	}
	return claims.Subject, time.Unix(int64(claims.Expiry), 0)
}

// isSameLogin reports whether later settings are still for the same person.
func (s oidcSettings) isSameLogin(later oidcSettings) bool {
	subject, _ := s.claims()
	laterSubject, _ := later.claims()
	samePerson := subject == "" || subject == laterSubject
	sameClient := s["idp-issuer-url"] == later["idp-issuer-url"] && s["client-id"] == later["client-id"]
	return samePerson && sameClient
}

// oidcLogin is one caller's login.
type oidcLogin struct {
	caller Credentials

	mu       sync.Mutex
	settings oidcSettings
	// failure is the last refresh's. It stands for a second, so that requests in parallel do not each try.
	failure  error
	failedAt time.Time
}

func (l *oidcLogin) token(ctx context.Context) (string, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if _, expiry := l.settings.claims(); time.Until(expiry) > refreshAhead {
		return l.settings[idTokenKey], nil
	}
	if time.Since(l.failedAt) < time.Second {
		return "", l.failure
	}
	// A refresh that was cut short would have spent the refresh token, and saved no other.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), requestTimeout)
	defer cancel()
	request := refreshRequest{Settings: l.settings, User: l.caller.User}
	refreshed, err := subprocess.Call[refreshRequest, oidcSettings](ctx, refreshJob, l.caller.Environment(), request)
	if err != nil {
		l.failure = trouble.Expired(err.Error())
		l.failedAt = time.Now()
		return "", l.failure
	}
	l.settings = refreshed
	return refreshed[idTokenKey], nil
}

func (l *oidcLogin) wrap(next http.RoundTripper) http.RoundTripper {
	return roundTripper(func(request *http.Request) (*http.Response, error) {
		if request.Header.Get("Authorization") != "" { // as by --kube-token
			return next.RoundTrip(request)
		}
		token, err := l.token(request.Context())
		if err != nil {
			return nil, err
		}
		return transport.NewBearerAuthRoundTripper(token, next).RoundTrip(request)
	})
}

type roundTripper func(*http.Request) (*http.Response, error)

func (r roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return r(request) }

func usesOIDC(config *rest.Config) bool {
	return config.AuthProvider != nil && config.AuthProvider.Name == oidcProvider
}
