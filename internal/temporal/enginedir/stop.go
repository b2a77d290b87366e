package enginedir

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"k8s.io/apimachinery/pkg/util/wait"
)

// StopPath is where the engine's web server takes a request to stop. Asking needs no process ID, which could be stale.
const StopPath = "/belay/stop"

// Stop stops the engine and waits until it is gone. It reports whether one was running.
func (d Dir) Stop(ctx context.Context) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, stopTimeout)
	defer cancel()
	engine, running, err := d.awaitSettled(ctx)
	if running {
		// A request can break off because the engine has obeyed it, so the lock decides.
		askErr := askToStop(ctx, engine)
		isGone := func(context.Context) (bool, error) { return !d.Alive(), nil }
		waitErr := wait.PollUntilContextCancel(ctx, pollInterval, true, isGone)
		err = errors.Join(askErr, waitErr)
	}
	if err != nil && d.Alive() {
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
