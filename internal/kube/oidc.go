package kube

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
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
	return (subject == "" || subject == laterSubject) && s["idp-issuer-url"] == later["idp-issuer-url"] && s["client-id"] == later["client-id"]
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
	refreshed, err := subprocess.Call[refreshRequest, oidcSettings](ctx, refreshJob, l.caller.Place(), refreshRequest{l.settings, l.caller.User})
	if err != nil {
		l.failure, l.failedAt = trouble.Expired(err.Error()), time.Now()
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

type refreshRequest struct {
	Settings oidcSettings
	User     UserEntry
}

// refresh returns settings with a valid ID token. It starts from the kubeconfig's tokens, since another program may have
// rotated them, and saves new ones there, unless the file is gone or someone else has logged in since.
func refresh(ctx context.Context, request refreshRequest) (oidcSettings, error) {
	defer lockKubeconfig(ctx, request.User.File)()
	saver := &tokenSaver{settings: request.Settings}
	rules := &clientcmd.ClientConfigLoadingRules{ExplicitPath: request.User.File}
	if file, err := rules.Load(); err == nil {
		user := file.AuthInfos[request.User.Name]
		if user != nil && user.AuthProvider != nil && request.Settings.isSameLogin(user.AuthProvider.Config) {
			saver.settings, saver.file = user.AuthProvider.Config, clientcmd.PersisterForUser(rules, request.User.Name)
		}
	}
	provider, err := rest.GetAuthProvider("", &api.AuthProviderConfig{Name: oidcProvider, Config: saver.settings}, saver)
	if err != nil {
		return nil, err
	}
	// The provider refreshes only on its way to a request, so it gets one that goes nowhere.
	nowhere := roundTripper(func(*http.Request) (*http.Response, error) { return &http.Response{Body: http.NoBody}, nil })
	response, err := provider.WrapTransport(nowhere).RoundTrip(&http.Request{Header: http.Header{}})
	if err != nil {
		return nil, err
	}
	return saver.settings, response.Body.Close()
}

// tokenSaver takes the provider's new tokens.
type tokenSaver struct {
	settings oidcSettings
	// file is nil where they are not to be saved.
	file rest.AuthProviderConfigPersister
}

func (s *tokenSaver) Persist(settings map[string]string) error {
	s.settings = settings
	if s.file == nil {
		return nil
	}
	return s.file.Persist(settings)
}

// lockKubeconfig keeps a command and the engine from both spending one refresh token. Without a folder for the lock, they take that risk.
func lockKubeconfig(ctx context.Context, file string) (unlock func()) {
	cache, _ := os.UserCacheDir()
	folder := filepath.Join(cmp.Or(cache, os.TempDir()), "belay")
	lock := flock.New(filepath.Join(folder, fmt.Sprintf("kubeconfig-%.8x.lock", sha256.Sum256([]byte(file)))))
	if os.MkdirAll(folder, 0o700) == nil {
		_, _ = lock.TryLockContext(ctx, 20*time.Millisecond)
	}
	return func() { _ = lock.Close() }
}
