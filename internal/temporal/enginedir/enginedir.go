// Package enginedir manages the embedded engine's folder. Commands use it to find, start and stop the engine.
package enginedir

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
)

// Dir is the path of the folder. All that is in it is private to its user.
type Dir string

// Find returns dir, or $BELAY_HOME, or a folder in the user's state folder.
func Find(dir string) (Dir, error) {
	if dir == "" {
		dir = os.Getenv("BELAY_HOME")
	}
	if dir == "" {
		state, err := stateDir()
		if err != nil {
			return "", fmt.Errorf("finding a folder for the engine: %w; set BELAY_HOME", err)
		}
		dir = filepath.Join(state, "belay")
	}
	absolute, err := filepath.Abs(dir)
	return Dir(absolute), err
}

func stateDir() (string, error) {
	if state := os.Getenv("XDG_STATE_HOME"); state != "" {
		return state, nil
	}
	if runtime.GOOS == "windows" {
		return os.UserCacheDir() // LocalAppData
	}
	user, err := os.UserHomeDir()
	return filepath.Join(user, ".local", "state"), err
}

// Path is a path in the folder.
func (d Dir) Path(names ...string) string {
	return filepath.Join(append([]string{string(d)}, names...)...)
}

// Write replaces a private file in one step, so that no reader sees half of it.
func (d Dir) Write(name string, data []byte) error {
	return d.notWritable(writeAtomically(d.Path(name), data))
}

func writeAtomically(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".new-*")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	if err := writeAndClose(file, data); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}

func writeAndClose(file *os.File, data []byte) error {
	_, writeErr := file.Write(data)
	closeErr := file.Close()
	return errors.Join(writeErr, closeErr)
}

func (d Dir) readJSON(name string, into any) error {
	data, err := os.ReadFile(d.Path(name))
	if err != nil {
		return err
	}
	return json.Unmarshal(data, into)
}

// CheckDiskSpace fails if the folder's disk is full. The engine's database then takes no write, and its runs stand
// still in silence.
func (d Dir) CheckDiskSpace() error {
	file, err := os.CreateTemp(string(d), ".room-*")
	if err != nil {
		return d.notWritable(err)
	}
	defer os.Remove(file.Name())
	err = writeAndClose(file, make([]byte, 256<<10))
	return d.notWritable(err)
}

// notWritable adds the way out to an error from writing in the folder. Nil stays nil.
func (d Dir) notWritable(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the engine's folder %s cannot be written: %w. Set BELAY_HOME to another folder, "+
		"or make this one writable; no run is lost, because runs are stored in the cluster", d, err)
}

// DataMark is data/format.json. It is written last, so a data folder without one was never complete.
type DataMark struct {
	Format int    `json:"format"`
	Schema string `json:"schema"`
	ID     string `json:"id"`
}

// DataMark reads the data folder's mark. It is the zero DataMark if there is none to read.
func (d Dir) DataMark() DataMark {
	var mark DataMark
	if err := d.readJSON(filepath.Join("data", "format.json"), &mark); err != nil {
		return DataMark{}
	}
	return mark
}
