package activities

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	apiwait "k8s.io/apimachinery/pkg/util/wait"

	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/internal/rules/readiness"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/step/apply"
	"github.com/belay/belay/internal/step/hooks"
	"github.com/belay/belay/internal/step/wait"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/internal/util/parallel"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

func (s *session) applier() apply.Applier { return apply.Applier{Cluster: s.cluster, State: s.state} }

func (s *session) waiter() wait.Waiter {
	return wait.Waiter{Cluster: s.cluster, State: s.state, Mask: s.mask(), Fresh: s.step().Try > 0, Began: s.began, Report: s.reports.set}
}

// crds writes the objects of crds/, and waits until the cluster serves their kinds.
func (s *session) crds(ctx context.Context) (wait.Result, error) {
	leftOut := object.SetOf(s.step().LeftOut)
	crds := slices.DeleteFunc(slices.Clone(s.rendered.CRDs), func(crd manifest.Object) bool { return leftOut[manifest.RefOf(crd).Key()] })
	err := parallel.Each(crds, func(_ int, crd manifest.Object) error {
		ref := manifest.RefOf(crd)
		live, err := apply.Get(ctx, s.cluster, ref)
		if err == nil {
			live, err = s.applier().One(ctx, crd, live, true)
		}
		if err == nil && ref.IsCRD() {
			err = s.awaitEstablished(ctx, live)
		}
		if err != nil {
			return trouble.About(ref, s.state.Namespace, err)
		}
		return nil
	})
	return done(run.Outcome{Detail: text.Count(len(crds), "CRD") + " applied" + s.leftOutDetail()}), err
}

func (s *session) awaitEstablished(ctx context.Context, crd manifest.Object) error {
	deadline := time.Now().Add(5 * time.Second) // after that, the step's own retries take over and show the cause
	return apiwait.PollUntilContextCancel(ctx, 100*time.Millisecond, true, func(ctx context.Context) (established bool, err error) {
		established = crd != nil && slices.ContainsFunc(manifest.Maps(crd.Object, "status", "conditions"), func(condition map[string]any) bool {
			return condition["type"] == "Established" && condition["status"] == "True"
		})
		if established {
			return true, nil
		} else if crd == nil || time.Now().After(deadline) {
			return false, trouble.NotServed("the cluster has not established it")
		}
		crd, err = apply.Get(ctx, s.cluster, manifest.RefOf(crd))
		return false, err
	})
}

func (s *session) hookRunner() hooks.Runner {
	return hooks.Runner{Waiter: s.waiter(), Journal: s.store}
}

func (s *session) hook(ctx context.Context) (wait.Result, error) {
	hook := s.rendered.Hook(s.task.Step)
	runner := s.hookRunner()
	unfinished, err := s.unfinishedHooks(ctx)
	if err != nil {
		return wait.Result{}, err
	}
	runner.Unfinished = unfinished
	result, err := runner.Run(ctx, s.step(), hook, s.journal.Hooks)
	if _, final := endOf(err); err != nil && !final {
		err = trouble.About(manifest.RefOf(hook.Object), s.state.Namespace, err)
	}
	return result, err
}

// unfinishedHooks lists the hooks that the runs since the last success ended without. A rollback or an uninstall does not wait for them.
func (s *session) unfinishedHooks(ctx context.Context) ([]journal.HookRun, error) {
	if s.state.Operation == release.Rollback || s.state.Operation == release.Uninstall || !s.step().Runs {
		return nil, nil
	}
	var unfinished []journal.HookRun
	stage, _, _ := strings.Cut(s.step().Event, "-") // a post hook may be waiting for the very objects that this run brings
	for _, head := range slices.Backward(s.shelf.Journals) {
		if head.Phase == release.Succeeded {
			break
		}
		if head.Run == s.state.ID {
			continue
		}
		earlier, err := head.Store(s.cluster, s.state.Namespace).Read(ctx)
		if err != nil && trouble.Classify(err).MayPass() {
			return nil, err
		}
		if err != nil {
			continue // a damaged journal of an ended run must not stop every later one
		}
		for key, entry := range earlier.Hooks {
			if entry.Result == "" && strings.HasPrefix(key, stage+"-") {
				unfinished = append(unfinished, entry)
			}
		}
	}
	return unfinished, nil
}

func (s *session) cleanup(ctx context.Context) (wait.Result, error) {
	return done(run.Outcome{}), s.hookRunner().Cleanup(ctx, s.step().Event, s.rendered, s.journal.Hooks)
}

func (s *session) apply(ctx context.Context) (wait.Result, error) {
	var entries []bundle.Entry
	var outcome run.Outcome
	wave, blocked, leftOut := s.step().Wave, s.rendered.Blocked(s.state.Late), object.SetOf(s.step().LeftOut)
	for i, entry := range s.rendered.Entries {
		switch {
		case entry.Wave != wave, leftOut[entry.Ref().Key()]:
		case s.state.Settled && readiness.Expires(entry.Object) && !s.applier().Replaces(entry.Ref()):
		case blocked[i]:
			outcome.Withheld = append(outcome.Withheld, entry.Ref())
		default:
			entries = append(entries, entry)
		}
	}
	if err := s.applier().All(ctx, entries, s.written); err != nil {
		return wait.Result{}, err
	}
	changed := 0
	for _, wrote := range s.written {
		if wrote {
			changed++
		}
	}
	outcome.Detail = fmt.Sprintf("%d applied", changed)
	if unchanged := len(entries) - changed; unchanged > 0 {
		outcome.Detail += fmt.Sprintf(", %d unchanged", unchanged)
	}
	outcome.Detail += s.leftOutDetail()
	if withheld := object.Labels(outcome.Withheld, s.state.Namespace); len(withheld) > 0 {
		outcome.Detail += ", withheld for a late dependency: " + text.List(withheld, 3)
		if s.state.Options.ContinueOnTimeout {
			outcome.Warnings = []string{"not applied, since a dependency was late; upgrade again once it is ready: " + text.List(withheld, 20)}
		}
	}
	// Nothing has checked the names that came with a signal.
	if err := s.rendered.CheckNames(s.state.Options.ReplaceObjects, s.state.Namespace); err != nil {
		outcome.Warnings = append(outcome.Warnings, text.Line(err.Error(), 500))
	}
	return done(outcome), nil
}

func (s *session) leftOutDetail() string {
	if n := len(s.step().LeftOut); n > 0 {
		return fmt.Sprintf(", %d left out", n)
	}
	return ""
}

func (s *session) prune(ctx context.Context) (wait.Result, error) {
	var outcome run.Outcome
	leftOut := object.SetOf(s.step().LeftOut)
	stale := slices.DeleteFunc(slices.Clone(s.rendered.Stale), func(one bundle.Stale) bool {
		return leftOut[one.Key()] || s.state.KeepData && one.HoldsData()
	})
	if s.state.KeepData {
		outcome.Warnings = []string{"kept, as decided: " + text.List(s.state.Plan.Data, 10)}
	}
	deleted, err := s.applier().Prune(ctx, stale)
	if err == nil {
		err = s.update(ctx, func(j *journal.Journal) { j.Leftovers = s.step().LeftOut }) // the next run tries those again
	}
	outcome.Detail = fmt.Sprintf("%d deleted", deleted) + s.leftOutDetail()
	return done(outcome), err
}

func staleRefs(stale []bundle.Stale) []object.Ref {
	var refs []object.Ref
	for _, one := range stale {
		refs = append(refs, one.Ref)
	}
	return refs
}
