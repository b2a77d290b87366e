package enginedir

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/belay/belay/release"
)

// FleetFiles is what the folder has of one fleet: where its home is, so that a command can find it by its name.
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

// Get reads one of the files. An earlier release has kept the fleet's state there, and its inputs by their digests.
func (f FleetFiles) Get(key string) ([]byte, error) { return os.ReadFile(f.Dir.Path(f.name(key))) }

// ReadHome decodes what SetHome has stored.
func (f FleetFiles) ReadHome(into any) error { return f.Dir.readJSON(f.name("home"), into) }

// SetHome says where the fleet's journal is, which has all else. So it removes any other file of the fleet's.
func (f FleetFiles) SetHome(home any) error {
	data, err := json.Marshal(home)
	if err != nil {
		return err
	}
	if err := f.Dir.Write(f.name("home"), data); err != nil {
		return err
	}
	inputs, _ := fs.Glob(os.DirFS(string(f.Dir)), filepath.ToSlash(f.name("sha256-*"))) // the pattern is valid
	for _, name := range append(inputs, f.name("state")) {
		if err := os.Remove(f.Dir.Path(name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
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
