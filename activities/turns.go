package activities

import (
	"context"
	"errors"
	"sync"
)

// turns lets only one attempt of an execution run in this process at a time. Temporal can give up on an attempt that
// is still running here, and send the next one.
type turns struct {
	mu sync.Mutex
	// current holds the latest attempt of each execution, by its ID.
	current map[string]*turn
}

type turn struct {
	stop context.CancelCauseFunc
	over chan struct{}
}

// take stops the execution's earlier attempt, if there is one, and waits for it. stop is how to stop this one.
func (t *turns) take(execution string, stop context.CancelCauseFunc) (end func()) {
	mine := &turn{stop: stop, over: make(chan struct{})}
	t.mu.Lock()
	earlier := t.current[execution]
	t.current[execution] = mine
	t.mu.Unlock()
	if earlier != nil {
		earlier.stop(errors.New("a later attempt has begun"))
		<-earlier.over
	}
	return func() {
		stop(nil)
		t.mu.Lock()
		defer t.mu.Unlock()
		if t.current[execution] == mine {
			delete(t.current, execution)
		}
		close(mine.over)
	}
}
