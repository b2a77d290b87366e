package set

import (
	"context"

	"github.com/belay/belay/internal/plan/clusterpolicy"
	"github.com/belay/belay/internal/resource"
)

// passesFreeze reports whether the member's run is on hold for a freeze that no longer keeps it from continuing.
func (s *Set) passesFreeze(ctx context.Context, m *member) (bool, error) {
	if !resource.IsFrozen(m.found) || m.override != nil {
		return resource.IsFrozen(m.found), nil
	}
	freezes, err := m.keeper.Freezes(ctx, m.found)
	if clusterpolicy.IsAtFault(err) {
		return false, nil
	}
	return len(freezes) == 0, err
}

// passFreeze continues such a run. An override that is refused ends the turn.
func (t *turn) passFreeze(ctx context.Context) error {
	t.showResuming(t.member)
	if t.override != nil {
		return t.answerHold(ctx, t.member, *t.override)
	}
	return ignoreRefusal(t.keeperFor(t.member).ContinueAfterFreeze(ctx, t.found)) // another command may have been first
}
