package bundle

import (
	"cmp"
	"encoding/json"
	"reflect"
	"slices"

	"github.com/belay/belay/internal/kube/write"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/internal/rules/readiness"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/internal/store/record"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// Rendered is what a run applies. It is made once, so a retry sends the very same bytes.
type Rendered struct {
	// Record is the Helm record to write, and Labels are its custom labels. An uninstall has none.
	Record *record.Release   `json:"record,omitempty"`
	Labels map[string]string `json:"labels,omitempty"`
	// CRDs are those of crds/ that need a write.
	CRDs    []manifest.Object `json:"crds,omitempty"`
	Entries []Entry           `json:"entries,omitempty"`
	Hooks   []Hook            `json:"hooks,omitempty"`
	Stale   []Stale           `json:"stale,omitempty"`
	// Dropped are the hooks that a fix has taken out, so that a later fix which brings one back is known to.
	Dropped []Hook `json:"dropped,omitempty"`
	// Retired are the supporting hooks that a fix has taken out. Their delete policies are still followed.
	Retired []Hook `json:"retired,omitempty"`
	// Spent are the Jobs and Pods that have run in this run and that a fix has not asked to run again.
	Spent []Task `json:"spent,omitempty"`
	// Overrides are what the run's fixes have changed in its input, with what earlier fixes still hold.
	Overrides []journal.Override `json:"overrides,omitempty"`
	// Undone are the overrides of this run's fixes that a whole new input has replaced since.
	Undone []journal.Override `json:"undone,omitempty"`
	// FromHelm3 is set if the release was rendered as Helm 3 would.
	FromHelm3 bool `json:"fromHelm3,omitempty"`
	// Recording holds the results of the random and certificate functions, for a fix to replay.
	Recording map[string][]json.RawMessage `json:"tape,omitempty"`
	// Secrets are the values to mask.
	Secrets []string `json:"secrets,omitempty"`
	// Strict is set if a field that its kind does not have is refused, as kubectl does, and not dropped, as Helm does.
	Strict bool `json:"strict,omitempty"`
	// ClientSide is set if the release is applied as Helm 3 does it.
	ClientSide bool `json:"clientSide,omitempty"`
	// Readiness has the rules of the cluster's policy.
	Readiness []release.ReadinessRule `json:"readiness,omitempty"`
	// Noted is what the plan has said about the objects, which the steps need not say again.
	Noted []write.Note `json:"noted,omitempty"`
}

// Entry is one object of the release.
type Entry struct {
	Object manifest.Object `json:"object"`
	manifest.Place
	// UnchangedAt is the live resourceVersion at which a dry run showed that applying changes nothing.
	UnchangedAt string `json:"unchangedAt,omitempty"`
	// Adopt is set if the object was someone else's, and is taken on request.
	Adopt bool `json:"adopt,omitempty"`
	// Unmarked is set if the object is the release's even without Helm's marks: it has lost them, or a hook makes it.
	Unmarked bool `json:"unmarked,omitempty"`
	// Former are the other manifests that may have been applied to it, and AsBefore is set if its own may have been.
	Former   []manifest.Object `json:"former,omitempty"`
	AsBefore bool              `json:"asBefore,omitempty"`
	// Before is how a custom resource stood when the run was planned.
	Before readiness.Before `json:"before,omitzero"`
	// Idle is set for a workload that has no replicas once it is applied, as when an autoscaler has left it at zero.
	Idle bool `json:"idle,omitempty"`
	// HasRun is set for a Job or a Pod whose work the run has done already. It is neither applied nor waited for.
	HasRun bool `json:"hasRun,omitempty"`
}

// Task is a Job or a Pod that a run has started, as a hook or as one of its objects.
type Task struct {
	Object manifest.Object `json:"object"`
	IsHook bool            `json:"isHook,omitempty"`
	// IsThere is set for one of the objects that is still in the cluster.
	IsThere bool `json:"-"`
	// IsLost is set for one that was deleted, and whose result the run does not know.
	IsLost bool `json:"-"`
}

// Earlier lists the manifests that may have been applied to the object.
func (e Entry) Earlier() []manifest.Object {
	if e.AsBefore {
		return append(slices.Clone(e.Former), e.Object)
	}
	return e.Former
}

// AddEarlier notes a manifest that may have been applied to the object.
func (e *Entry) AddEarlier(earlier manifest.Object) {
	isSame := func(o manifest.Object) bool { return reflect.DeepEqual(o, earlier) }
	switch {
	case isSame(e.Object):
		e.AsBefore = true
	case !slices.ContainsFunc(e.Former, isSame):
		e.Former = append(e.Former, earlier)
	}
}

// Ref points at the entry's object.
func (e Entry) Ref() object.Ref { return manifest.RefOf(e.Object) }

// Hook is one hook of one event.
type Hook struct {
	Step   string          `json:"step"`
	Event  string          `json:"event"`
	Object manifest.Object `json:"object"`
	// Former is the hook as the last revision had it, if this one changes it.
	Former manifest.Object `json:"former,omitempty"`
	// Helm's delete policies.
	DeleteBefore    bool `json:"deleteBefore,omitempty"`
	DeleteSucceeded bool `json:"deleteSucceeded,omitempty"`
	DeleteFailed    bool `json:"deleteFailed,omitempty"`
	// ShowLog is set if the chart asks for the log of a hook that has succeeded. That of a failure is always shown.
	ShowLog bool `json:"showLog,omitempty"`
	// Digest tells whether a fix changes the hook.
	Digest string `json:"digest"`
	// Index is the hook's place in the record's list.
	Index int `json:"index"`
	// Identity is what the hook was first called in the run, if a fix has renamed it. Template is the file that it
	// comes from.
	Identity string `json:"identity,omitempty"`
	Template string `json:"template,omitempty"`
	// Finished is set if the run that this one amends has finished the hook, so that it is not created again.
	Finished *run.FinishedHook `json:"finished,omitempty"`
}

// AllHooks lists the run's hooks, followed by those that a fix has taken out.
func (r *Rendered) AllHooks() []Hook { return slices.Concat(r.Hooks, r.Dropped, r.Retired) }

// Key names the hook in the journal, as its step's HookKey does.
func (h Hook) Key() string { return cmp.Or(h.Identity, h.Step) }

// TTL is the hook's ttlSecondsAfterFinished, or nil.
func (h Hook) TTL() any { return manifest.Map(h.Object.Object, "spec")["ttlSecondsAfterFinished"] }

// NeedsCleanup reports whether anything is to be done about the hook after its event.
func (h Hook) NeedsCleanup() bool { return h.DeleteSucceeded || h.DeleteFailed || h.TTL() != nil }

// Deletes reports whether the hook has any delete policy.
func (h Hook) Deletes() bool { return h.DeleteBefore || h.DeleteSucceeded || h.DeleteFailed }

// Runs reports whether the hook does work, unlike a supporting one such as a ServiceAccount.
func (h Hook) Runs() bool {
	ref := manifest.RefOf(h.Object)
	return !ref.IsPassive() && !ref.HoldsData()
}

// Stale is an object to prune. Wave is the one that it was applied in, since deletion goes in reverse.
type Stale struct {
	object.Ref
	Wave int `json:"wave,omitempty"`
	// Unmarked is set if the object is the release's though it has lost Helm's marks.
	Unmarked bool `json:"unmarked,omitempty"`
	// TakesData is set if data goes with the live object, which its kind alone does not always tell.
	TakesData bool `json:"takesData,omitempty"`
	// Scales is set for an autoscaler of a workload whose count the release now sets. It goes before the apply.
	Scales bool `json:"scales,omitempty"`
	// HostPorts and Claims are what its pods hold, and new pods may need.
	HostPorts []string `json:"hostPorts,omitempty"`
	Claims    []string `json:"claims,omitempty"`
}

// HoldsData reports whether deleting the object destroys data.
func (s Stale) HoldsData() bool { return s.Ref.HoldsData() || s.TakesData }

// Traits are what the release means for the writing of each of its objects.
func (r *Rendered) Traits() write.Traits {
	traits := write.Traits{ClientSide: r.ClientSide, Strict: r.Strict, Retired: r.StaleRefs()}
	for _, entry := range r.Entries {
		if manifest.IsAutoscaler(entry.Object) {
			traits.Autoscalers = append(traits.Autoscalers, entry.Object)
		}
	}
	return traits
}

// Hook finds a step's hook.
func (r *Rendered) Hook(step string) Hook {
	return r.Hooks[slices.IndexFunc(r.Hooks, func(hook Hook) bool { return hook.Step == step })]
}

// Waves is the number of waves.
func (r *Rendered) Waves() int {
	waves := 0
	for _, entry := range r.Entries {
		waves = max(waves, entry.Wave+1)
	}
	return waves
}

// Mask hides the release's secrets.
func (r *Rendered) Mask() text.Mask { return text.NewMask(r.Secrets...) }

// Blocked is the entries that depend, directly or not, on a late object, by their index.
func (r *Rendered) Blocked(late []object.Ref) map[int]bool {
	isLate := object.SetOf(late)
	blocked := map[int]bool{}
	blocks := func(need manifest.Need) bool { return blocked[need.On] || isLate[r.Entries[need.On].Ref().Key()] }
	for spreading := len(late) > 0; spreading; {
		spreading = false
		for i, entry := range r.Entries {
			if !blocked[i] && slices.ContainsFunc(entry.Needs, blocks) {
				blocked[i] = true
				spreading = true
			}
		}
	}
	return blocked
}

// SetAside is the entries that a run no longer answers for, by their index: the late and the skipped ones, those
// that depend on a late one, and those that have run.
func (r *Rendered) SetAside(late, skipped []object.Ref) map[int]bool {
	aside := r.Blocked(late)
	named := object.SetOf(late, skipped)
	for i, entry := range r.Entries {
		if named[entry.Ref().Key()] || entry.HasRun {
			aside[i] = true
		}
	}
	return aside
}

// Objects lists those of the entries and of the hooks.
func (r *Rendered) Objects() (objects []manifest.Object) {
	for _, entry := range r.Entries {
		objects = append(objects, entry.Object)
	}
	for _, hook := range r.Hooks {
		objects = append(objects, hook.Object)
	}
	return objects
}

// StaleRefs points at the objects to prune.
func (r *Rendered) StaleRefs() []object.Ref {
	var refs []object.Ref
	for _, stale := range r.Stale {
		refs = append(refs, stale.Ref)
	}
	return refs
}
