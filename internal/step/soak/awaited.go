package soak

import (
	"context"
	"slices"
	"time"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/rules/health"
	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/step/wait"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/internal/util/logs"
	"github.com/belay/belay/release"
)

const (
	// LookTimeout and mostToLookAt bound a look at how a release's objects stand now.
	LookTimeout  = 5 * time.Second
	mostToLookAt = 20
)

// AwaitedNow looks at what a paused step was waiting for, since a pause does not freeze Kubernetes.
func AwaitedNow(ctx context.Context, cluster *kube.Cluster, j *journal.Journal) []release.Standing {
	state := j.State
	late := awaitedAtPause(j)
	if len(late) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, LookTimeout)
	defer cancel()
	waiter := wait.Waiter{Cluster: cluster, Run: state.Ref(), Limits: state.Limits}
	if slices.ContainsFunc(late, health.IsCustom) {
		waiter.Rules = RulesOf(ctx, cluster, state.Options.Readiness)
	}
	now, err := waiter.Now(ctx, late[:min(len(late), mostToLookAt)])
	logs.Dropped(ctx, "looking at the objects that were not ready", err)
	return now
}

func awaitedAtPause(j *journal.Journal) []object.Ref {
	state := j.State
	if state.Phase != release.Paused {
		return nil
	}
	held := state.Step(state.Hold.Step)
	hook, wasCreated := j.Hooks[held.HookKey()]
	switch {
	case held.Kind == run.KindHook && wasCreated && hook.Object.IsTask():
		return []object.Ref{hook.Object}
	case held.Kind == run.KindHook, held.Kind == run.KindWait, held.Kind == run.KindSoak:
		return state.Objects.Late()
	default:
		return nil
	}
}
