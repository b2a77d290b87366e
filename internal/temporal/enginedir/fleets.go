package enginedir

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/belay/belay/release"
)

// FleetFiles is where one fleet's source and values wait for its members, so that they stay out of history.
type FleetFiles struct {
	Dir   Dir
	Fleet string
}

// name keeps a name that comes from a workflow's input inside the fleet's folder.
func (f FleetFiles) name(key string) string {
	fleet := f.Fleet
	if err := release.ValidateName(fleet); err != nil {
		fleet = "invalid"
	}
	return filepath.Join("fleets", fleet, filepath.Base(strings.ReplaceAll(key, ":", "-")))
}

// Put stores data.
func (f FleetFiles) Put(key string, data []byte) error { return f.Dir.Write(f.name(key), data) }

// Get reads what Put stored.
func (f FleetFiles) Get(key string) ([]byte, error) { return os.ReadFile(f.Dir.Path(f.name(key))) }

// KeepOnly removes all but the given keys.
func (f FleetFiles) KeepOnly(keys []string) {
	wanted := map[string]bool{}
	for _, key := range keys {
		wanted[f.Dir.Path(f.name(key))] = true
	}
	stored, _ := fs.Glob(os.DirFS(string(f.Dir)), filepath.ToSlash(f.name("sha256-*"))) // the pattern is valid
	for _, name := range stored {
		if path := f.Dir.Path(name); !wanted[path] {
			_ = os.Remove(path) // the next apply tries again
		}
	}
}
