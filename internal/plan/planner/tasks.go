package planner

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/internal/rules/readiness"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// Started is the work that a run has begun before a fix. The run's own rules see to a hook that stays a hook. This
// file sees to the other ways in which a fix could repeat a migration: a hook becomes a Job of the release or the other
// way round, or such a Job is renamed, or has been removed by its TTL.
type Started struct {
	// Hooks has the keys of the hooks that have run or may have, and Tasks the same of the release's own Jobs and Pods.
	Hooks []string
	Tasks []bundle.Task
	// Choice is what the fix says about changed hooks.
	Choice release.HookChoice
}

// successor is a Job or a Pod of the fixed plan. It is a hook's if hook is set, and otherwise an entry's.
type successor struct {
	object manifest.Object
	entry  *bundle.Entry
	hook   *bundle.Hook
}

// carryTasksOver keeps the fixed plan from repeating the run's work. It fails if a person must choose first.
func (p *planning) carryTasksOver(continued func(bundle.Hook) bool) error {
	tasks := slices.Concat(p.Started.Tasks, p.BeforeFix.Spent)
	droppedAs := map[manifest.Object]string{}
	for _, dropped := range p.rendered.Dropped {
		if slices.Contains(p.Started.Hooks, dropped.Key()) && readiness.RunsOnce(dropped.Object) {
			tasks = append(tasks, bundle.Task{Object: dropped.Object, IsHook: true})
			droppedAs[dropped.Object] = dropped.Key()
		}
	}
	successors := p.successors(tasks, continued)
	matched := pairUp(len(tasks), len(successors), func(t, s int) int {
		if droppedAs[tasks[t].Object] != "" && successors[s].hook != nil { // identify has compared those
			return 0
		}
		return taskLikeness(tasks[t].Object, successors[s].object, p.Run.Release)
	})

	var undecided, spentHooks []string
	for t, task := range tasks {
		s, isContinued := matched[t]
		if !isContinued {
			if !task.IsThere && droppedAs[task.Object] == "" { // a later fix may bring it back
				p.rendered.Spent = append(p.rendered.Spent, task)
			}
			continue
		}
		next := successors[s]
		p.rendered.Dropped = slices.DeleteFunc(p.rendered.Dropped,
			func(dropped bundle.Hook) bool { return dropped.Key() == droppedAs[task.Object] })
		switch p.fateOf(task, next) {
		case taskRuns:
			if task.IsHook && next.entry != nil && manifest.RefOf(task.Object) == next.entry.Ref() {
				p.replaced = append(p.replaced, p.label(next.object)) // the hook's own Job may still be there
			}
		case taskNeedsChoice:
			undecided = append(undecided, describeTask(p.label(task.Object), p.label(next.object), task, next))
		case taskIsSpent:
			p.note(next.object,
				"not created, since this run has run it already; a fix with --rerun-hooks runs it again")
			p.rendered.Spent = append(p.rendered.Spent, bundle.Task{Object: next.object, IsHook: next.hook != nil})
			if next.hook != nil {
				spentHooks = append(spentHooks, next.hook.Step)
			} else {
				next.entry.HasRun = true
			}
		}
	}
	if len(undecided) > 0 {
		return trouble.Bad("the fix could repeat %s: choose --rerun-hooks to run the new version, "+
			"or --keep-hooks not to", text.List(undecided, 5))
	}
	p.rendered.Hooks = slices.DeleteFunc(p.rendered.Hooks,
		func(hook bundle.Hook) bool { return slices.Contains(spentHooks, hook.Step) })
	p.Options.ReplaceObjects = slices.Concat(p.Options.ReplaceObjects, p.replaced)
	return nil
}

// successors lists the Jobs and Pods that could continue one of the tasks. One that the plan had before the fix is
// itself, and so continues no other.
func (p *planning) successors(tasks []bundle.Task, continued func(bundle.Hook) bool) (successors []successor) {
	others := object.Set{}
	for _, entry := range p.BeforeFix.Entries {
		others[entry.Ref().Key()] = true
	}
	for _, task := range tasks {
		delete(others, manifest.RefOf(task.Object).Key())
	}
	for i, entry := range p.rendered.Entries {
		if readiness.RunsOnce(entry.Object) && !others[entry.Ref().Key()] {
			successors = append(successors, successor{object: entry.Object, entry: &p.rendered.Entries[i]})
		}
	}
	for i, hook := range p.rendered.Hooks {
		if readiness.RunsOnce(hook.Object) && !continued(hook) && hook.Event != run.EventTest {
			successors = append(successors, successor{object: hook.Object, hook: &p.rendered.Hooks[i]})
		}
	}
	return successors
}

// taskLikeness is likeness, whatever the two are hooks for.
func taskLikeness(old, next manifest.Object, release string) int {
	asHook := func(o manifest.Object, template string) bundle.Hook {
		return bundle.Hook{Object: o, Step: manifest.RefOf(o).Label(""), Template: template}
	}
	return likeness(asHook(next, "next"), asHook(old, "old"), release)
}

// taskFate is what a fix does with the successor of a task that has started.
type taskFate int

const (
	// taskIsLeftToApply is for an object that is still there, and so cannot run again unless a person replaces it.
	taskIsLeftToApply taskFate = iota
	taskRuns
	taskIsSpent
	taskNeedsChoice
)

func (p *planning) fateOf(task bundle.Task, next successor) taskFate {
	ref := manifest.RefOf(next.object)
	isSameObject := manifest.RefOf(task.Object).Key() == ref.Key() && task.IsHook == (next.hook != nil)
	changed := !isSameObject || !reflect.DeepEqual(task.Object.Object["spec"], next.object.Object["spec"])
	// One that is waited for has no TTL yet.
	mayVanish := readiness.Expires(next.object) && !readiness.Waits(next.object)
	switch choice := p.Started.Choice; {
	case ref.NamedIn(p.JustNamed.Replace, p.Run.Namespace):
		return taskIsLeftToApply
	case task.IsThere && !changed && mayVanish:
		return taskIsSpent
	case task.IsThere && isSameObject:
		return taskIsLeftToApply
	case choice == release.RerunHooks && (changed || !p.ReplacesInput):
		return taskRuns
	case !changed && !task.IsLost || choice == release.KeepHooks:
		return taskIsSpent
	default:
		return taskNeedsChoice
	}
}

func describeTask(label, nextLabel string, task bundle.Task, next successor) string {
	switch {
	case task.IsLost:
		return label + " (it was deleted, and may have run)"
	case task.IsHook && next.hook == nil:
		return fmt.Sprintf("the hook %s (it has run, and becomes the ordinary %s)", label, nextLabel)
	case !task.IsHook && next.hook != nil:
		return fmt.Sprintf("%s (it has run, and becomes the hook %s)", label, next.hook.Step)
	case label != nextLabel:
		return fmt.Sprintf("%s (it has run, and becomes %s)", label, nextLabel)
	default:
		return label + " (it has run)"
	}
}
