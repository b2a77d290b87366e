package enginedir

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/belay/belay/internal/util/text"
)

// EnsureEngine returns the running engine, and starts it with the given belay program if there is none. Two calls at
// once get the same one.
func (d Dir) EnsureEngine(
	ctx context.Context, program string, lifetime Lifetime,
) (engine Engine, started bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, startTimeout+stopTimeout)
	defer cancel()
	if err := os.MkdirAll(d.Path("tmp"), 0o700); err != nil {
		return engine, false, d.notWritable(err)
	}
	if err := d.CheckDiskSpace(); err != nil {
		return engine, false, err
	}
	lock := d.StartLock()
	if _, err := lock.TryLockContext(ctx, pollInterval); err != nil {
		return engine, false, d.notWritable(err)
	}
	defer lock.Close()
	d.MarkUsed()

	engine, running, err := d.awaitSettled(ctx)
	if err != nil {
		return engine, false, fmt.Errorf("an engine holds %s and does not answer; see %s", d, d.Path("engine.log"))
	}
	switch {
	case running && engine.Protocol == Protocol && engine.Features >= Features:
		return engine, false, d.askFor(lifetime, false)
	case running && engine.Protocol > Protocol:
		return engine, false, fmt.Errorf("the engine in %s was started by a newer Belay; "+
			"upgrade this one, or set BELAY_HOME to another folder", d)
	case running: // its runs come back with the new one
		if _, err := d.Stop(ctx); err != nil {
			return engine, false, err
		}
	}
	if err := d.askFor(lifetime, true); err != nil {
		return engine, false, d.notWritable(err)
	}
	engine, err = d.spawn(ctx, program)
	return engine, true, err
}

// awaitSettled waits until the engine is either up or gone. One that holds the folder and has not announced itself is
// coming up or going down.
func (d Dir) awaitSettled(ctx context.Context) (engine Engine, running bool, err error) {
	err = wait.PollUntilContextCancel(ctx, pollInterval, true, func(context.Context) (bool, error) {
		engine, running = d.Running()
		return running || !d.Alive(), nil
	})
	return engine, running, err
}

// spawn starts an engine in the background, and waits until it is up.
func (d Dir) spawn(ctx context.Context, program string) (Engine, error) {
	path, err := locate(cmp.Or(program, "belay"))
	if err != nil {
		return Engine{}, fmt.Errorf("the embedded engine needs the belay program: %w", err)
	}
	d.Withdraw()
	_ = os.Rename(d.Path("engine.log"), d.Path("engine.log.old")) // there may be none
	log, err := os.OpenFile(d.Path("engine.log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return Engine{}, d.notWritable(err)
	}
	defer log.Close()

	command := exec.Command(path, "engine", "run")               //nolint:noctx // it outlives this command
	command.Args[0] = filepath.Join(filepath.Dir(path), "belay") // a copy of the program may be called helm
	command.Dir = string(d)
	command.Env = d.environment()
	command.Stdout = log
	command.Stderr = log
	command.SysProcAttr = detached()
	if err := command.Start(); err != nil {
		return Engine{}, fmt.Errorf("starting the engine: %w", err)
	}
	ctx, exited := context.WithCancelCause(ctx)
	go func() {
		_ = command.Wait() // its log says why it ended
		exited(errExited)
	}()
	return d.awaitStarted(ctx)
}

func locate(program string) (string, error) {
	path, err := exec.LookPath(program)
	if err != nil {
		return "", err
	}
	return filepath.Abs(path)
}

var errExited = errors.New("the engine has exited")

// awaitStarted waits until the engine is up. If it exits or takes too long, the error quotes the end of its log.
func (d Dir) awaitStarted(ctx context.Context) (Engine, error) {
	var engine Engine
	err := wait.PollUntilContextCancel(ctx, pollInterval, true, func(context.Context) (up bool, _ error) {
		engine, up = d.Running()
		return up, nil
	})
	if errors.Is(err, context.Canceled) && !errors.Is(context.Cause(ctx), errExited) {
		return engine, err
	}
	if err != nil {
		logPath := d.Path("engine.log")
		logged, _ := os.ReadFile(logPath) // an empty log is a clue too
		lastLines := text.Tail(text.Clean(string(logged)), 3, 400)
		return engine, fmt.Errorf("the engine did not start: %s\nIts log is %s. If the disk is full, "+
			"free some space or set BELAY_HOME to another folder; no run is lost, "+
			"because runs are stored in the cluster", lastLines, logPath)
	}
	return engine, nil
}

// environment has nothing of the caller that happens to start the engine, since the engine serves other callers too.
func (d Dir) environment() []string {
	scratch := d.Path("tmp")
	env := []string{"BELAY_HOME=" + string(d), "TMPDIR=" + scratch, "TEMP=" + scratch, "TMP=" + scratch}
	env = append(env, "GOGC=400") // for a quicker start; the engine then sets its own
	passed := []string{"SYSTEMROOT", "BELAY_ENGINE_IDLE"}
	if d.Lifetime() == WhileAttached {
		passed = append(passed, "RUNNER_TRACKING_ID") // by which GitHub's runner ends what a job has left
	}
	for _, name := range passed {
		if value, set := os.LookupEnv(name); set {
			env = append(env, name+"="+value)
		}
	}
	return env
}
