package bundle

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/store/record"
	"github.com/belay/belay/internal/util/text"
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
	// Recording holds the results of the random and certificate functions, for a fix to replay.
	Recording map[string][]json.RawMessage `json:"tape,omitempty"`
	// Secrets are the values to mask.
	Secrets []string `json:"secrets,omitempty"`
}

// Entry is one object of the release.
type Entry struct {
	Object manifest.Object `json:"object"`
	manifest.Place
	// UnchangedAt is the live resourceVersion at which a dry run showed that applying changes nothing.
	UnchangedAt string `json:"unchangedAt,omitempty"`
	// New is only read from earlier bundles. No step goes by it, since the object may have appeared since.
	New bool `json:"new,omitempty"`
	// Adopt is set if the object was someone else's, and is taken on request.
	Adopt bool `json:"adopt,omitempty"`
}

// Ref points at the entry's object.
func (e Entry) Ref() object.Ref { return manifest.RefOf(e.Object) }

// Hook is one hook of one event.
type Hook struct {
	Step   string          `json:"step"`
	Event  string          `json:"event"`
	Object manifest.Object `json:"object"`
	// Helm's delete policies.
	DeleteBefore    bool `json:"deleteBefore,omitempty"`
	DeleteSucceeded bool `json:"deleteSucceeded,omitempty"`
	DeleteFailed    bool `json:"deleteFailed,omitempty"`
	// Digest tells whether a fix changes the hook.
	Digest string `json:"digest"`
	// Index is the hook's place in the record's list.
	Index int `json:"index"`
	// Identity is what the hook was first called in the run, if a fix has renamed it. Template is the file that it
	// comes from.
	Identity string `json:"identity,omitempty"`
	Template string `json:"template,omitempty"`
}

// Key names the hook in the journal, as its step's HookKey does.
func (h Hook) Key() string { return cmp.Or(h.Identity, h.Step) }

// TTL is the hook's ttlSecondsAfterFinished, or nil.
func (h Hook) TTL() any { return manifest.Map(h.Object.Object, "spec")["ttlSecondsAfterFinished"] }

// NeedsCleanup reports whether anything is to be done about the hook after its event.
func (h Hook) NeedsCleanup() bool { return h.DeleteSucceeded || h.DeleteFailed || h.TTL() != nil }

// Runs reports whether the hook does work, unlike a supporting one such as a ServiceAccount.
func (h Hook) Runs() bool {
	ref := manifest.RefOf(h.Object)
	return !ref.IsPassive() && !ref.HoldsData()
}

// Stale is an object to prune. Wave is the one that it was applied in, since deletion goes in reverse.
type Stale struct {
	object.Ref
	Wave int `json:"wave,omitempty"`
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

// CheckNames refuses a --replace-object that names nothing, which would otherwise look as if it had worked.
func (r *Rendered) CheckNames(labels []string, namespace string) error {
	for _, label := range labels {
		if !r.mayHave(label, namespace) {
			return trouble.Bad("--replace-object %.100s names no object of the release; "+
				"write it as Kind/name, such as Deployment/web", label)
		}
	}
	return nil
}

// mayHave reports whether a label, as a person types it, may name an object or a hook.
func (r *Rendered) mayHave(label, namespace string) bool {
	isNamed := func(o manifest.Object) bool { return manifest.RefOf(o).NamedIn([]string{label}, namespace) }
	for _, hook := range r.Hooks {
		if isNamed(hook.Object) || hook.Object.GetName() == "" { // a generated name is not known here
			return true
		}
	}
	return slices.ContainsFunc(r.Entries, func(entry Entry) bool { return isNamed(entry.Object) })
}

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

// SetAside is the entries that a run no longer answers for, by their index: the late and the skipped ones, and those
// that depend on a late one.
func (r *Rendered) SetAside(late, skipped []object.Ref) map[int]bool {
	aside := r.Blocked(late)
	named := object.SetOf(late, skipped)
	for i, entry := range r.Entries {
		if named[entry.Ref().Key()] {
			aside[i] = true
		}
	}
	return aside
}

// StaleRefs points at the objects to prune.
func (r *Rendered) StaleRefs() []object.Ref {
	var refs []object.Ref
	for _, stale := range r.Stale {
		refs = append(refs, stale.Ref)
	}
	return refs
}
