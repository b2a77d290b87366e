// Package enginedir is the embedded engine's folder, and how commands find, start and stop the engine that lives in it.
package enginedir

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"

	"github.com/belay/belay/internal/kube"
)

// Dir is the path of the folder. All that is in it is private to its user.
type Dir string

// Find returns dir, or $BELAY_HOME, or a folder in the user's state folder.
func Find(dir string) (Dir, error) {
	if dir == "" {
		dir = os.Getenv("BELAY_HOME")
	}
	if dir == "" {
		state, err := stateFolder()
		if err != nil {
			return "", fmt.Errorf("finding a folder for the engine: %w; set BELAY_HOME", err)
		}
		dir = filepath.Join(state, "belay")
	}
	absolute, err := filepath.Abs(dir)
	return Dir(absolute), err
}

func stateFolder() (string, error) {
	if state := os.Getenv("XDG_STATE_HOME"); state != "" {
		return state, nil
	} else if runtime.GOOS == "windows" {
		return os.UserCacheDir() // LocalAppData
	}
	user, err := os.UserHomeDir()
	return filepath.Join(user, ".local", "state"), err
}

// Path is a path in the folder.
func (h Dir) Path(names ...string) string {
	return filepath.Join(append([]string{string(h)}, names...)...)
}

// Write replaces a private file in one step, so that no reader sees half of it.
func (h Dir) Write(name string, data []byte) error {
	path := h.Path(name)
	err := os.MkdirAll(filepath.Dir(path), 0o700)
	var file *os.File
	if err == nil {
		file, err = os.CreateTemp(filepath.Dir(path), ".new-*")
	}
	if err == nil {
		defer os.Remove(file.Name())
		_, err = file.Write(data)
		if err = errors.Join(err, file.Close()); err == nil {
			err = os.Rename(file.Name(), path)
		}
	}
	return h.explain(err)
}

// CheckRoom fails if the folder's disk is full. The engine's database then takes no write, and its runs stand still in silence.
func (h Dir) CheckRoom() error {
	file, err := os.CreateTemp(string(h), ".room-*")
	if err != nil {
		return h.explain(err)
	}
	defer os.Remove(file.Name())
	_, err = file.Write(make([]byte, 256<<10))
	return h.explain(errors.Join(err, file.Close()))
}

func (h Dir) explain(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the engine's folder %s cannot be written: %w. Free some space on its disk, or set BELAY_HOME to another folder; open runs go on from their journals", h, err)
}

// StoreCredentials keeps a caller's credentials for the engine, and returns the name by which a run refers to them.
func (h Dir) StoreCredentials(credentials kube.Credentials) (string, error) {
	data, err := json.Marshal(credentials)
	if err != nil {
		return "", err
	}
	sum := sha256.Sum256(append(data, h...))
	name := hex.EncodeToString(sum[:16])
	if _, err := os.Stat(h.Path("credentials", name)); err == nil {
		return name, nil
	}
	return name, h.Write(filepath.Join("credentials", name), data)
}

var credentialsName = regexp.MustCompile(`^[0-9a-f]{32}$`)

// LoadCredentials reads stored credentials. The name comes from a run's input, so it cannot be a path.
func (h Dir) LoadCredentials(name string) (kube.Credentials, error) {
	var credentials kube.Credentials
	if !credentialsName.MatchString(name) {
		return credentials, fs.ErrNotExist
	}
	data, err := os.ReadFile(h.Path("credentials", name))
	if err != nil {
		return credentials, err
	}
	return credentials, json.Unmarshal(data, &credentials)
}

// SetUICredentials names the credentials for what is started or resumed in the web UI.
func (h Dir) SetUICredentials(name string) error {
	return h.Write(filepath.Join("credentials", "ui"), []byte(name))
}

// UICredentials is the name that the latest `belay ui` set, or "".
func (h Dir) UICredentials() string {
	name, _ := os.ReadFile(h.Path("credentials", "ui")) // there may be none
	return string(name)
}

// ForgetCredentials removes all stored credentials, for when no run is open.
func (h Dir) ForgetCredentials() error { return os.RemoveAll(h.Path("credentials")) }

// DataMark is data/format.json. It is written last, so a data folder without one was never complete.
type DataMark struct {
	Format int    `json:"format"`
	Schema string `json:"schema"`
	ID     string `json:"id"`
}

// Mark reads the data folder's mark. It is the zero DataMark if there is none to read.
func (h Dir) Mark() DataMark {
	var mark DataMark
	if data, err := os.ReadFile(h.Path("data", "format.json")); err != nil || json.Unmarshal(data, &mark) != nil {
		return DataMark{}
	}
	return mark
}
