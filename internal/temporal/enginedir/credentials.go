package enginedir

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"

	"github.com/belay/belay/internal/kube"
)

// StoreCredentials keeps a caller's credentials for the engine, and returns the name by which a run refers to them.
func (d Dir) StoreCredentials(credentials kube.Credentials) (string, error) {
	data, err := json.Marshal(credentials)
	if err != nil {
		return "", err
	}
	// Journals name credentials, and whoever can write one must not be able to guess another's name.
	key, err := os.ReadFile(d.Key())
	if err != nil {
		return "", err
	}
	sum := sha256.Sum256(append(key, data...))
	name := hex.EncodeToString(sum[:16])
	if _, err := os.Stat(d.Path("credentials", name)); err == nil {
		return name, nil
	}
	return name, d.Write(filepath.Join("credentials", name), data)
}

var credentialsName = regexp.MustCompile(`^[0-9a-f]{32}$`)

// LoadCredentials reads stored credentials. The name comes from a run's input, so it cannot be a path.
func (d Dir) LoadCredentials(name string) (kube.Credentials, error) {
	var credentials kube.Credentials
	if !credentialsName.MatchString(name) {
		return credentials, fs.ErrNotExist
	}
	err := d.readJSON(filepath.Join("credentials", name), &credentials)
	return credentials, err
}

// SetUICredentials names the credentials for what is started or resumed in the web UI.
func (d Dir) SetUICredentials(name string) error {
	return d.Write(filepath.Join("credentials", "ui"), []byte(name))
}

// UICredentials is the name that the latest `belay ui` set, or "".
func (d Dir) UICredentials() string {
	name, _ := os.ReadFile(d.Path("credentials", "ui")) // there may be none
	return string(name)
}

// ForgetCredentials removes all stored credentials, for when no run is open.
func (d Dir) ForgetCredentials() error { return os.RemoveAll(d.Path("credentials")) }
