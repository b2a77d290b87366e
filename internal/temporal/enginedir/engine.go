package enginedir

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/belay/belay/internal/util/text"
)

// Protocol rises when older commands can no longer use the engine, and Features when a command needs what older engines lack.
// A command restarts an engine that is behind it in either.
const (
	Protocol = 1
	Features = 1
)

// Namespace is the engine's one Temporal namespace.
const Namespace = "default"

// StopPath is where the engine's web server takes a request to stop. Asking needs no process ID, which could be stale.
const StopPath = "/belay/stop"

const (
	startTimeout = time.Minute
	stopTimeout  = 30 * time.Second
	poll         = 20 * time.Millisecond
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
func (h Dir) Lock() *flock.Flock { return flock.New(h.Path("engine.lock")) }

// StartLock is held by a command while it looks for or starts the engine, and by an idle engine while it decides to exit.
func (h Dir) StartLock() *flock.Flock { return flock.New(h.Path("gate.lock")) }

// Alive reports whether an engine holds the folder.
func (h Dir) Alive() bool {
	if _, err := os.Stat(h.Path("engine.lock")); err != nil {
		return false
	}
	lock := h.Lock()
	defer lock.Close()
	free, err := lock.TryRLock()
	return err == nil && !free
}

// Running returns the engine, if one is up.
func (h Dir) Running() (Engine, bool) {
	var engine Engine
	data, err := os.ReadFile(h.Path("engine.json"))
	return engine, err == nil && json.Unmarshal(data, &engine) == nil && h.Alive()
}

// Announce tells commands that the engine is up.
func (h Dir) Announce(engine Engine) error {
	data, err := json.Marshal(engine)
	if err != nil {
		return err
	}
	return h.Write("engine.json", data)
}

// Withdraw tells commands that the engine is going down.
func (h Dir) Withdraw() { _ = os.Remove(h.Path("engine.json")) } // it may not be there

// MarkUsed puts off the engine's idle exit.
func (h Dir) MarkUsed() {
	_ = os.Chtimes(h.Path("gate.lock"), time.Now(), time.Now()) // at worst the engine exits early, and the next command starts it
}

// LastUsed is when a command last came for the engine.
func (h Dir) LastUsed() (time.Time, error) {
	info, err := os.Stat(h.Path("gate.lock"))
	if err != nil {
		return time.Time{}, err
	}
	return info.ModTime(), nil
}

// EnsureEngine returns the running engine, and starts it with the given belay program if there is none. Two calls at once get the same one.
func (h Dir) EnsureEngine(ctx context.Context, program string) (engine Engine, started bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, startTimeout+stopTimeout)
	defer cancel()
	if err := os.MkdirAll(h.Path("tmp"), 0o700); err != nil {
		return engine, false, h.explain(err)
	}
	if err := h.CheckRoom(); err != nil {
		return engine, false, err
	}
	gate := h.StartLock()
	if _, err := gate.TryLockContext(ctx, poll); err != nil {
		return engine, false, h.explain(err)
	}
	defer gate.Close()
	h.MarkUsed()

	// An engine that holds the folder and has not announced itself is coming up or going down.
	if err := until(ctx, func() bool { engine, started = h.Running(); return started || !h.Alive() }); err != nil {
		return engine, false, fmt.Errorf("an engine holds %s and does not answer; see %s", h, h.Path("engine.log"))
	}
	switch running := started; {
	case running && engine.Protocol == Protocol && engine.Features >= Features:
		return engine, false, nil
	case running && engine.Protocol > Protocol:
		return engine, false, fmt.Errorf("the engine in %s was started by a newer Belay; upgrade this one, or set BELAY_HOME to another folder", h)
	case running: // its runs come back with the new one
		if _, err := h.Stop(ctx); err != nil {
			return engine, false, err
		}
	}
	engine, err = h.spawn(ctx, program)
	return engine, true, err
}

func (h Dir) spawn(ctx context.Context, program string) (Engine, error) {
	program, err := exec.LookPath(cmp.Or(program, "belay"))
	if err == nil {
		program, err = filepath.Abs(program)
	}
	if err != nil {
		return Engine{}, fmt.Errorf("the embedded engine needs the belay program: %w", err)
	}
	h.Withdraw()
	_ = os.Rename(h.Path("engine.log"), h.Path("engine.log.old")) // there may be none
	log, err := os.OpenFile(h.Path("engine.log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return Engine{}, h.explain(err)
	}
	defer log.Close()
	command := exec.Command(program, "engine", "run") //nolint:noctx // it outlives this command
	command.Dir, command.Env, command.Stdout, command.Stderr, command.SysProcAttr = string(h), h.environment(), log, log, detached()
	if err := command.Start(); err != nil {
		return Engine{}, fmt.Errorf("starting the engine: %w", err)
	}
	ctx, exited := context.WithCancel(ctx)
	go func() { _ = command.Wait(); exited() }()
	var engine Engine
	if until(ctx, func() (up bool) { engine, up = h.Running(); return up }) != nil {
		said, _ := os.ReadFile(log.Name()) // an empty log is a clue too
		return engine, fmt.Errorf("the engine did not start: %s\nIts log is %s. With a full disk, free some space; or set BELAY_HOME to another folder, and open runs go on from their journals",
			text.Tail(text.Clean(string(said)), 3, 400), log.Name())
	}
	return engine, nil
}

// environment has nothing of the caller that happens to start the engine, since the engine serves other callers too.
func (h Dir) environment() []string {
	scratch := h.Path("tmp")
	env := []string{"BELAY_HOME=" + string(h), "TMPDIR=" + scratch, "TEMP=" + scratch, "TMP=" + scratch}
	for _, name := range []string{"SYSTEMROOT", "BELAY_ENGINE_IDLE"} {
		if value, set := os.LookupEnv(name); set {
			env = append(env, name+"="+value)
		}
	}
	return env
}

// Stop stops the engine and waits until it is gone. It reports whether one was running.
func (h Dir) Stop(ctx context.Context) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, stopTimeout)
	defer cancel()
	var engine Engine
	var running bool
	err := until(ctx, func() bool { engine, running = h.Running(); return running || !h.Alive() })
	if running {
		err = errors.Join(askToStop(ctx, engine), until(ctx, func() bool { return !h.Alive() }))
	}
	if err != nil && h.Alive() {
		return true, fmt.Errorf("the engine (process %d) did not stop: %w. Killing it is safe", engine.PID, err)
	}
	return running, nil
}

func askToStop(ctx context.Context, engine Engine) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, engine.UI+StopPath, nil)
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+engine.Token)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	return response.Body.Close()
}

func until(ctx context.Context, done func() bool) error {
	for !done() {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(poll):
		}
	}
	return nil
}
