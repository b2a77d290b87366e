package enginedir

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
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

// Input reads the data of a layer.
func (f FleetFiles) Input(digest string) ([]byte, error) {
	data, err := f.Get(digest)
	if err != nil {
		return nil, trouble.Bad("the engine no longer has the fleet's input; apply the file again")
	}
	return data, nil
}

// Take stores a layer's data, if it has that, and leaves only the digest in the layer.
func (f FleetFiles) Take(layer *run.InputLayer) error {
	if layer.Data == nil {
		return nil
	}
	if err := f.Put(layer.Digest, layer.Data); err != nil {
		return err
	}
	layer.Data = nil
	return nil
}

// Fleets names those that the folder has anything of.
func (d Dir) Fleets() (names []string) {
	entries, _ := os.ReadDir(d.Path("fleets")) // there may be none
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

// KeepOnly removes the layers that were stored before a time, but for the given ones. A later one may be on its way
// to the fleet from another command.
func (f FleetFiles) KeepOnly(keys []string, before time.Time) {
	wanted := map[string]bool{}
	for _, key := range keys {
		wanted[f.Dir.Path(f.name(key))] = true
	}
	stored, _ := fs.Glob(os.DirFS(string(f.Dir)), filepath.ToSlash(f.name("sha256-*"))) // the pattern is valid
	for _, name := range stored {
		path := f.Dir.Path(name)
		if info, err := os.Stat(path); err == nil && !wanted[path] && info.ModTime().Before(before) {
			_ = os.Remove(path) // the next apply tries again
		}
	}
}
