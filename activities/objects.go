package activities

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/belay/belay/internal/apply"
	"github.com/belay/belay/internal/bundle"
	"github.com/belay/belay/internal/hooks"
	"github.com/belay/belay/internal/journal"
	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/observe"
	"github.com/belay/belay/internal/parallel"
	"github.com/belay/belay/internal/run"
	"github.com/belay/belay/internal/text"
	"github.com/belay/belay/internal/trouble"
)

func (s *session) applier() apply.Applier { return apply.Applier{Cluster: s.cluster, State: s.state} }

func (s *session) waiter() observe.Waiter {
	return observe.Waiter{Cluster: s.cluster, State: s.state, Mask: s.mask(), Fresh: s.step().Try > 0, Report: s.reports.set}
}

// crds writes the objects of crds/, and waits until the cluster serves their kinds.
func (s *session) crds(ctx context.Context) (observe.Result, error) {
	err := parallel.Each(s.rendered.CRDs, func(_ int, crd manifest.Object) error {
		ref := manifest.RefOf(crd)
		live, err := apply.Get(ctx, s.cluster, ref)
		if err == nil {
			live, err = s.applier().One(ctx, crd, live, true)
		}
		if err == nil && ref.IsCRD() {
			err = s.awaitEstablished(ctx, live)
		}
		if err != nil {
			return trouble.About(ref.Label(s.state.Namespace), err)
		}
		return nil
	})
	return done(run.Outcome{Detail: text.Count(len(s.rendered.CRDs), "CRD") + " applied"}), err
}

func (s *session) awaitEstablished(ctx context.Context, crd manifest.Object) error {
	deadline := time.Now().Add(5 * time.Second) // after that, the step's own retries take over and show the cause
	return wait.PollUntilContextCancel(ctx, 100*time.Millisecond, true, func(ctx context.Context) (established bool, err error) {
		established = crd != nil && slices.ContainsFunc(manifest.Maps(crd.Object, "status", "conditions"), func(condition map[string]any) bool {
			return condition["type"] == "Established" && condition["status"] == "True"
		})
		if established {
			return true, nil
		} else if crd == nil || time.Now().After(deadline) {
			return false, trouble.New(trouble.Unreachable, trouble.ReasonNotServed, "the cluster has not established it")
		}
		crd, err = apply.Get(ctx, s.cluster, manifest.RefOf(crd))
		return false, err
	})
}

func (s *session) hookRunner() hooks.Runner {
	return hooks.Runner{Waiter: s.waiter(), Journal: s.store}
}

func (s *session) hook(ctx context.Context) (result observe.Result, err error) {
	hook := s.rendered.Hook(s.task.Step)
	if s.tries > 0 { // the checkpoint's copy does not have an earlier try's intent
		j, err := s.store.Read(ctx)
		if err != nil {
			return result, err
		}
		s.journal = j
	}
	result, err = s.hookRunner().Run(ctx, s.step(), hook, s.journal.Hooks)
	if _, final := endOf(err); err != nil && !final {
		err = trouble.About(manifest.RefOf(hook.Object).Label(s.state.Namespace), err)
	}
	return result, err
}

func (s *session) cleanup(ctx context.Context) (observe.Result, error) {
	return done(run.Outcome{}), s.hookRunner().Cleanup(ctx, s.step().Event, s.rendered.Hooks, s.journal.Hooks)
}

func (s *session) apply(ctx context.Context) (observe.Result, error) {
	var entries []bundle.Entry
	var withheld []string
	wave, blocked := s.step().Wave, s.rendered.Blocked(s.state.Late)
	for i, entry := range s.rendered.Entries {
		if entry.Wave == wave && blocked[i] {
			withheld = append(withheld, entry.Ref().Label(s.state.Namespace))
		} else if entry.Wave == wave {
			entries = append(entries, entry)
		}
	}
	applier := s.applier()
	applier.JustPlanned = time.Since(s.planned) < freshFor && s.tries == 0
	err := applier.All(ctx, entries, s.written)
	changed := 0
	for _, wrote := range s.written {
		if wrote {
			changed++
		}
	}
	parts := []string{fmt.Sprintf("%d applied", changed)}
	if unchanged := len(entries) - changed; unchanged > 0 {
		parts = append(parts, fmt.Sprintf("%d unchanged", unchanged))
	}
	var warnings []string
	if len(withheld) > 0 {
		parts = append(parts, "withheld for a late dependency: "+text.List(withheld, 3))
	}
	if len(withheld) > 0 && s.state.Options.ContinueOnTimeout {
		warnings = []string{"not applied, since a dependency was late; upgrade again once it is ready: " + text.List(withheld, 20)}
	}
	return done(run.Outcome{Detail: strings.Join(parts, ", "), Warnings: warnings}), err
}

func (s *session) wait(ctx context.Context) (observe.Result, error) {
	result, err := s.waiter().Wait(ctx, observe.Targets(s.rendered, s.state, s.step().Wave))
	observe.HintAtOrder(&result, s.state.Plan)
	return result, err
}

func (s *session) prune(ctx context.Context) (observe.Result, error) {
	var outcome run.Outcome
	stale := slices.DeleteFunc(slices.Clone(s.rendered.Stale), func(one bundle.Stale) bool { return s.state.KeepData && one.HoldsData() })
	if s.state.KeepData {
		outcome.Warnings = []string{"kept, as decided: " + text.List(s.state.Plan.Data, 10)}
	}
	deleted, err := s.applier().Prune(ctx, stale)
	if err == nil {
		err = s.update(ctx, func(j *journal.Journal) { j.Leftovers = nil })
	}
	outcome.Detail = fmt.Sprintf("%d deleted", deleted)
	return done(outcome), err
}

func staleRefs(stale []bundle.Stale) []object.Ref {
	var refs []object.Ref
	for _, one := range stale {
		refs = append(refs, one.Ref)
	}
	return refs
}
