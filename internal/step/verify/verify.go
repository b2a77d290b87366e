// Package verify checks, after the wait, that the live objects still match what was applied.
package verify

import (
	"context"

	"github.com/belay/belay/internal/kube/write"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/internal/rules/readiness"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/store/bundle"
	"github.com/belay/belay/internal/util/text"
)

// Input is what to check.
type Input struct {
	Applier  write.Applier
	Rendered *bundle.Rendered
	// Wave is the last one that was applied.
	Wave int
	// The run no longer answers for objects that are Late or were Skipped.
	Late, Skipped []object.Ref
}

// Result is how the objects stand.
type Result struct {
	// Troubles has one entry, with its Ref, for each object that makes "deployed" untrue.
	Troubles []trouble.Trouble
	// Warnings name the lesser changes, and the objects that could not be compared.
	Warnings []string
}

// AsRendered compares the live objects with the rendered ones. It writes nothing.
func AsRendered(ctx context.Context, in Input) (Result, error) {
	applied := in.appliedObjects()
	drifts, err := compareAll(ctx, in.Applier, applied)
	if err != nil {
		return Result{}, err
	}
	return in.judge(applied, drifts), nil
}

// appliedObjects lists what the run has applied, and what must still be there.
func (in Input) appliedObjects() []bundle.Entry {
	setAside := in.Rendered.SetAside(in.Late, in.Skipped)
	var applied []bundle.Entry
	for i, entry := range in.Rendered.Entries {
		mayGo := entry.Ref().IsTask() || readiness.Expires(entry.Object)
		if entry.Wave <= in.Wave && !setAside[i] && !mayGo {
			applied = append(applied, entry)
		}
	}
	return applied
}

func (in Input) judge(applied []bundle.Entry, drifts []drift) Result {
	var result Result
	var changed, unchecked []string
	for i, drift := range drifts {
		ref := applied[i].Ref()
		label := ref.Label(in.Applier.Run.Namespace)
		mayHold := manifest.Annotation(applied[i].Object, readiness.WaitAnnotation) != "false"
		switch {
		case drift == asRendered:
		case drift == unreadable:
			unchecked = append(unchecked, label)
		case drift == edited, !mayHold:
			changed = append(changed, label)
		default:
			t := driftTrouble(drift)
			t.Ref = ref
			t.Object = label
			result.Troubles = append(result.Troubles, t)
		}
	}
	if len(changed) > 0 {
		result.Warnings = append(result.Warnings,
			"changed or deleted by something else since the apply: "+text.List(changed, 20))
	}
	if len(unchecked) > 0 {
		result.Warnings = append(result.Warnings,
			"could not be compared with what was rendered: "+text.List(unchecked, 20))
	}
	return result
}

func driftTrouble(drift drift) trouble.Trouble {
	if drift == gone {
		t := trouble.New(trouble.Final, "DeletedSinceApply", "it was deleted after the apply")
		t.Hint = "retry applies it again, and skip continues without it"
		return t.WithCode(run.CodeMissing)
	}
	t := trouble.New(trouble.Final, "ChangedSinceApply",
		"its pod template was changed after the apply, so its pods are not the rendered ones")
	t.Hint = "retry --force-conflicts applies it again, a fix can make the change part of the release, " +
		"and skip leaves it as it is"
	return t.WithCode(run.CodeMissing)
}
