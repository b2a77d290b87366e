package main

import (
	"crypto/x509"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/google/go-containerregistry/pkg/crane"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/validate"
	"github.com/stretchr/testify/require"
)

// programFor builds a program that does nothing.
func programFor(t *testing.T, system, architecture string) string {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "a.go"), []byte("package main\nfunc main() {}"), 0o600))
	build := exec.Command("go", "build", "-o", "a", "a.go")
	build.Dir = dir
	build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+system, "GOARCH="+architecture)
	said, err := build.CombinedOutput()
	require.NoError(t, err, "%s", said)
	return filepath.Join(dir, "a")
}

func TestOneNameHasAnImageForEachPlatform(t *testing.T) {
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	name := server.Listener.Addr().String() + "/belay:v1"
	amd, arm := programFor(t, "linux", "amd64"), programFor(t, "linux", "arm64")
	require.NoError(t, run("", []string{name, amd, arm}))
	archive := filepath.Join(t.TempDir(), "image.tar")
	require.NoError(t, run(archive, []string{name, arm}))

	pulled, err := crane.Pull(name, crane.WithPlatform(&v1.Platform{OS: "linux", Architecture: "arm64"}))
	require.NoError(t, err)
	require.NoError(t, validate.Image(pulled))
	saved, err := crane.Load(archive)
	require.NoError(t, err)
	pulledID, err := pulled.ConfigName()
	require.NoError(t, err)
	savedID, err := saved.ConfigName()
	require.NoError(t, err)
	require.Equal(t, pulledID, savedID)
}

func TestWhatCannotRunInTheImageIsRefused(t *testing.T) {
	archive := filepath.Join(t.TempDir(), "image.tar")
	require.ErrorContains(t, run(archive, []string{"a.test/belay:1", programFor(t, "darwin", "arm64")}), "GOOS=linux")
	require.ErrorContains(t, run(archive, []string{"a.test/belay:1", "main.go"}), "main.go")
	require.ErrorContains(t, run(archive, []string{"belay", "main.go"}), "must name a registry")
	require.NoFileExists(t, archive)
}

func TestTheAuthoritiesCanBeRead(t *testing.T) {
	require.True(t, x509.NewCertPool().AppendCertsFromPEM(authorities()))
}
