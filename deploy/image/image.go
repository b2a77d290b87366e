package main

import (
	"archive/tar"
	"bytes"
	"debug/buildinfo"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"os"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

var config = v1.Config{
	User:         "65532:65532",
	Env:          []string{"PATH=/usr/local/bin", "HOME=/tmp"},
	Entrypoint:   []string{"belay"},
	Cmd:          []string{"worker", "--listen", ":8080"},
	ExposedPorts: map[string]struct{}{"8080/tcp": {}},
}

// file is a folder if it has no content.
type file struct {
	path    string
	mode    int64
	content []byte
}

// indexOf has an image for the platform of each program.
func indexOf(programs []string) (v1.ImageIndex, error) {
	var index v1.ImageIndex = empty.Index
	for _, program := range programs {
		image, platform, err := imageOf(program)
		if err != nil {
			return nil, err
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{
			Add: image, Descriptor: v1.Descriptor{Platform: &platform},
		})
	}
	return index, nil
}

// imageOf has the program and what it needs to run. It has no times in it, so the same program gives the same digest.
func imageOf(program string) (v1.Image, v1.Platform, error) {
	content, err := os.ReadFile(program)
	if err != nil {
		return nil, v1.Platform{}, err
	}
	platform, err := platformOf(content)
	if err != nil {
		return nil, platform, fmt.Errorf("%s: %w", program, err)
	}
	layer, err := layerOf([]file{
		{"etc/", 0o755, nil},
		{"etc/passwd", 0o644, []byte("belay:x:65532:65532:belay:/tmp:/sbin/nologin\n")},
		{"etc/group", 0o644, []byte("belay:x:65532:\n")},
		{"etc/ssl/", 0o755, nil},
		{"etc/ssl/certs/", 0o755, nil},
		{"etc/ssl/certs/ca-certificates.crt", 0o644, authorities()},
		{"tmp/", 0o1777, nil},
		{"usr/", 0o755, nil},
		{"usr/local/", 0o755, nil},
		{"usr/local/bin/", 0o755, nil},
		{"usr/local/bin/belay", 0o755, content},
	})
	if err != nil {
		return nil, platform, err
	}
	base := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	base, err = mutate.ConfigFile(base, &v1.ConfigFile{
		OS: platform.OS, Architecture: platform.Architecture, RootFS: v1.RootFS{Type: "layers"}, Config: config,
	})
	if err != nil {
		return nil, platform, err
	}
	image, err := mutate.AppendLayers(base, layer)
	return image, platform, err
}

// platformOf refuses a program that could not run in the image, which has no C library.
func platformOf(program []byte) (v1.Platform, error) {
	build, err := buildinfo.Read(bytes.NewReader(program))
	if err != nil {
		return v1.Platform{}, err
	}
	settings := map[string]string{}
	for _, setting := range build.Settings {
		settings[setting.Key] = setting.Value
	}
	if settings["GOOS"] != "linux" || settings["CGO_ENABLED"] != "0" {
		return v1.Platform{}, errors.New("the program must be built with GOOS=linux and CGO_ENABLED=0")
	}
	return v1.Platform{OS: "linux", Architecture: settings["GOARCH"]}, nil
}

// authorities are those that Mozilla trusts. A file cannot express a constraint, so those with one are left out.
func authorities() (certificates []byte) {
	for root := range bundle.Roots() {
		if root.Constraint == nil {
			block := &pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate}
			certificates = append(certificates, pem.EncodeToMemory(block)...)
		}
	}
	return certificates
}

func layerOf(files []file) (v1.Layer, error) {
	var packed bytes.Buffer
	archive := tar.NewWriter(&packed)
	for _, f := range files {
		header := &tar.Header{Name: f.path, Mode: f.mode, Size: int64(len(f.content))}
		if err := archive.WriteHeader(header); err != nil {
			return nil, err
		}
		if _, err := archive.Write(f.content); err != nil {
			return nil, err
		}
	}
	if err := archive.Close(); err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(packed.Bytes())), nil }
	return tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching)
}
