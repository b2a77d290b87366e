package enginedir

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/release"
)

// FleetFiles is where one fleet's source and values wait for its members, so that they stay out of history.
type FleetFiles struct {
	Dir   Dir
	Fleet string
}

// name keeps a name that comes from a workflow's input inside the fleet's folder.
func (s FleetFiles) name(key string) string {
	if release.ValidateName(s.Fleet) != nil {
		s.Fleet = "invalid"
	}
	return filepath.Join("fleets", s.Fleet, filepath.Base(strings.ReplaceAll(key, ":", "-")))
}

// Put stores data.
func (s FleetFiles) Put(key string, data []byte) error { return s.Dir.Write(s.name(key), data) }

// Get reads what Put stored.
func (s FleetFiles) Get(key string) ([]byte, error) { return os.ReadFile(s.Dir.Path(s.name(key))) }

// KeepOnly removes all but the given keys.
func (s FleetFiles) KeepOnly(keys []string) {
	for i, key := range keys {
		keys[i] = s.Dir.Path(s.name(key))
	}
	slices.Sort(keys)
	stored, _ := fs.Glob(os.DirFS(string(s.Dir)), filepath.ToSlash(s.name("sha256-*"))) // the pattern is valid
	for _, name := range stored {
		path := s.Dir.Path(name)
		if _, wanted := slices.BinarySearch(keys, path); !wanted {
			_ = os.Remove(path) // the next apply tries again
		}
	}
}
