package helm

import (
	"io"
	"strings"

	"golang.org/x/mod/semver"
)

// versionWriter writes a version in full where Helm has only its start. Scripts expect three numbers.
type versionWriter struct {
	io.Writer
	version string
}

func (w versionWriter) Write(data []byte) (int, error) {
	_, err := io.WriteString(w.Writer, strings.Replace(string(data), semver.MajorMinor(w.version), w.version, 1))
	return len(data), err
}
