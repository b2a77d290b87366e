package enginedir

import (
	"encoding/json"
	"os"
	"time"

	"github.com/gofrs/flock"
)

// Protocol rises when older commands can no longer use the engine, and Features when a command needs what older engines
// lack. A command restarts an engine that is behind it in either.
const (
	Protocol = 2
	Features = 1
)

// Namespace is the engine's one Temporal namespace.
const Namespace = "default"

const (
	startTimeout = time.Minute
	stopTimeout  = 30 * time.Second
	pollInterval = 5 * time.Millisecond
)

// Engine describes a running engine. It is the content of engine.json.
type Engine struct {
	Protocol int `json:"protocol"`
	Features int `json:"features,omitempty"`
	PID      int `json:"pid"`
	// ID names the engine's data. It changes when the data is lost.
	ID      string    `json:"id"`
	Address string    `json:"address"`
	UI      string    `json:"ui"`
	Token   string    `json:"token"`
	Since   time.Time `json:"since"`
	// Notice is for whoever started the engine, as when its data had to be set aside.
	Notice string `json:"notice,omitempty"`
}

// Lock is held by the engine for as long as it lives, so it tells the truth even after a kill.
func (d Dir) Lock() *flock.Flock { return flock.New(d.Path("engine.lock")) }

// StartLock is held by a command while it looks for or starts the engine, and by an idle engine while it decides to
// exit.
func (d Dir) StartLock() *flock.Flock { return flock.New(d.Path("gate.lock")) }

// Alive reports whether an engine holds the folder.
func (d Dir) Alive() bool {
	if _, err := os.Stat(d.Path("engine.lock")); err != nil {
		return false
	}
	lock := d.Lock()
	defer lock.Close()
	free, err := lock.TryRLock()
	return err == nil && !free
}

// Running returns the engine, if one is up.
func (d Dir) Running() (Engine, bool) {
	var engine Engine
	if err := d.readJSON("engine.json", &engine); err != nil {
		return Engine{}, false
	}
	return engine, d.Alive()
}

// Announce tells commands that the engine is up.
func (d Dir) Announce(engine Engine) error {
	data, err := json.Marshal(engine)
	if err != nil {
		return err
	}
	return d.Write("engine.json", data)
}

// Withdraw tells commands that the engine is going down.
func (d Dir) Withdraw() {
	_ = os.Remove(d.Path("engine.json")) // it may not be there
}

// MarkUsed puts off the engine's idle exit.
func (d Dir) MarkUsed() {
	now := time.Now()
	_ = os.Chtimes(d.Path("gate.lock"), now, now) // at worst the engine exits early, and the next command starts it
}

// LastUsed is when a command last came for the engine.
func (d Dir) LastUsed() (time.Time, error) {
	info, err := os.Stat(d.Path("gate.lock"))
	if err != nil {
		return time.Time{}, err
	}
	return info.ModTime(), nil
}
