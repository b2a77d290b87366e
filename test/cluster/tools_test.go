package cluster

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"
)

func TestADownloadMustMatchItsPublishedChecksum(t *testing.T) {
	var archive bytes.Buffer
	zipped := gzip.NewWriter(&archive)
	files := tar.NewWriter(zipped)
	require.NoError(t, files.AddFS(fstest.MapFS{"linux/tool": {Data: []byte("the program")}}))
	require.NoError(t, files.Close())
	require.NoError(t, zipped.Close())
	sum := sha256.Sum256(archive.Bytes())
	server := httptest.NewServer(http.FileServerFS(fstest.MapFS{
		"tool.tar.gz": {Data: archive.Bytes()},
		"right":       {Data: fmt.Appendf(nil, "00  other.tar.gz\n%x  tool.tar.gz\n", sum)},
		"wrong":       {Data: fmt.Appendf(nil, "%x  other.tar.gz\n00  tool.tar.gz\n", sum)},
	}))
	defer server.Close()
	target := filepath.Join(t.TempDir(), "tool")

	wronglySummed := download{server.URL + "/tool.tar.gz", server.URL + "/wrong"}
	require.ErrorContains(t, wronglySummed.install(t.Context(), target), "published checksum")
	require.NoFileExists(t, target)
	require.NoError(t, download{server.URL + "/tool.tar.gz", server.URL + "/right"}.install(t.Context(), target))
	installed, err := os.ReadFile(target)
	require.NoError(t, err)
	require.Equal(t, "the program", string(installed))
}
