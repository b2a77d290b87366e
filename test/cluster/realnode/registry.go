package realnode

import (
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"path/filepath"

	"github.com/google/go-containerregistry/pkg/crane"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
)

// serveRegistry serves the images of every registry that the node asks for. As private.lab it needs the login lab:lab.
func serveRegistry() *httptest.Server {
	images := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
	return httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); r.Host == "private.lab" && (user != "lab" || password != "lab") {
			reply.Header().Set("WWW-Authenticate", `Basic realm="lab"`)
			reply.WriteHeader(http.StatusUnauthorized)
			return
		}
		images.ServeHTTP(reply, r)
	}))
}

// pushShell gives the registry BusyBox, under the names that the simulated node can pull too.
func (n *Node) pushShell(guest string) error {
	base, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: "amd64", RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{Env: []string{"PATH=/bin"}, Cmd: []string{"sleep", "2147483647"}},
	})
	if err != nil {
		return err
	}
	shell, err := crane.Append(base, filepath.Join(guest, "sh.tar"))
	if err != nil {
		return err
	}
	for _, name := range []string{"lab/sh:latest", "lab/sh:1", "lab/sh:2", "web:1"} {
		err = errors.Join(err, crane.Push(shell, n.Registry+"/"+name))
	}
	return err
}
