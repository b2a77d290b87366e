package source

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"

	"github.com/opencontainers/go-digest"

	"github.com/belay/belay/internal/store/bundle"
)

// Artifact is an archive that Flux's source-controller serves, with a chart in it.
type Artifact struct {
	URL, Digest string
	// Path is the chart's folder or archive within it, or empty.
	Path string
}

// largestArtifact bounds the archive, and what is unpacked of it.
const largestArtifact = 200 << 20

// load unpacks the artifact in a new folder, and reads the chart from there.
func (a Artifact) load(ctx context.Context, dir string) (*bundle.Source, error) {
	within := filepath.Clean(filepath.Join(".", a.Path))
	if !filepath.IsLocal(within) {
		return nil, fmt.Errorf("the path %s leads out of the artifact", a.Path)
	}
	archive, err := a.download(ctx)
	if err != nil {
		return nil, fmt.Errorf("fetching the artifact: %w", err)
	}
	if err := unpack(archive, dir); err != nil {
		return nil, fmt.Errorf("unpacking the artifact at %s: %w", a.URL, err)
	}
	path := filepath.Join(dir, within)
	if entries, _ := os.ReadDir(path); a.Path == "" && len(entries) == 1 { // a packaged chart has one folder
		path = filepath.Join(path, entries[0].Name())
	}
	if info, err := os.Stat(path); err != nil || !isChart(path, info) {
		return nil, fmt.Errorf("the artifact has no chart at %q; set source.fluxRef.path to the folder that has "+
			"its Chart.yaml", within)
	}
	chart, err := loadChart(path)
	if errors.Is(err, errDependencies) {
		return nil, fmt.Errorf("the chart at %q lacks its dependencies; commit its charts folder, or refer to a "+
			"HelmChart, for which Flux fetches them", within)
	}
	return chart, err
}

func (a Artifact) download(ctx context.Context) ([]byte, error) {
	expected, err := digest.Parse(a.Digest)
	if err != nil {
		return nil, fmt.Errorf("its digest %q cannot be checked: %w", a.Digest, err)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, a.URL, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK { // a source-controller that has restarted makes its artifacts again
		return nil, fmt.Errorf("%s is unreachable: %s", a.URL, response.Status)
	}
	archive, err := io.ReadAll(http.MaxBytesReader(nil, response.Body, largestArtifact))
	if err == nil && expected.Algorithm().FromBytes(archive) != expected {
		err = fmt.Errorf("%s does not have the digest %s that its source object gives", a.URL, expected)
	}
	return archive, err
}

// unpack writes an archive's regular files, and so no link that could lead to this machine's own.
func unpack(archive []byte, dir string) error {
	unzipped, err := gzip.NewReader(bytes.NewReader(archive))
	if err != nil {
		return err
	}
	for files := tar.NewReader(http.MaxBytesReader(nil, unzipped, largestArtifact)); ; {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if header.Typeflag != tar.TypeReg || !filepath.IsLocal(header.Name) {
			continue
		}
		content, err := io.ReadAll(files)
		if err != nil {
			return err
		}
		path := filepath.Join(dir, header.Name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, content, 0o600)); err != nil {
			return err
		}
	}
}
