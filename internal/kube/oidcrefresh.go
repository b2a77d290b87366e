package kube

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
)

type refreshRequest struct {
	Settings oidcSettings
	User     UserEntry
}

// refresh returns settings with a valid ID token. It starts from the kubeconfig's tokens, since another program may
// have rotated them, and saves new ones there, unless the file is gone or someone else has logged in since.
func refresh(ctx context.Context, request refreshRequest) (oidcSettings, error) {
	unlock := lockKubeconfig(ctx, request.User.File)
	defer unlock()
	saver := newTokenSaver(request)
	config := &api.AuthProviderConfig{Name: oidcProvider, Config: saver.settings}
	provider, err := rest.GetAuthProvider("", config, saver)
	if err != nil {
		return nil, err
	}
	// The provider refreshes only on its way to a request, so it gets one that goes nowhere.
	nowhere := roundTripper(func(*http.Request) (*http.Response, error) {
		return &http.Response{Body: http.NoBody}, nil
	})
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

// newTokenSaver reads and saves the kubeconfig's tokens if the file still has the same login, and otherwise holds the
// request's in memory.
func newTokenSaver(request refreshRequest) *tokenSaver {
	inMemory := &tokenSaver{settings: request.Settings}
	rules := &clientcmd.ClientConfigLoadingRules{ExplicitPath: request.User.File}
	file, err := rules.Load()
	if err != nil {
		return inMemory
	}
	user := file.AuthInfos[request.User.Name]
	if user == nil || user.AuthProvider == nil || !request.Settings.isSameLogin(user.AuthProvider.Config) {
		return inMemory
	}
	return &tokenSaver{settings: user.AuthProvider.Config, file: clientcmd.PersisterForUser(rules, request.User.Name)}
}

func (s *tokenSaver) Persist(settings map[string]string) error {
	s.settings = settings
	if s.file == nil {
		return nil
	}
	return s.file.Persist(settings)
}

// lockKubeconfig keeps a command and the engine from both spending one refresh token. Without a folder for the lock,
// they take that risk.
func lockKubeconfig(ctx context.Context, file string) (unlock func()) {
	cache, _ := os.UserCacheDir()
	folder := filepath.Join(cmp.Or(cache, os.TempDir()), "belay")
	lock := flock.New(filepath.Join(folder, fmt.Sprintf("kubeconfig-%.8x.lock", sha256.Sum256([]byte(file)))))
	if err := os.MkdirAll(folder, 0o700); err == nil {
		_, _ = lock.TryLockContext(ctx, 20*time.Millisecond)
	}
	return func() { _ = lock.Close() }
}
