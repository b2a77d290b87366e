// Package bundle keeps a run's source, values and rendered objects in the cluster, by digest and in chunks,
// so that history stays small and any worker can take any step.
package bundle

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/store/record"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// Input is what a person gave a run. In a fix, a missing source means the run's own.
type Input struct {
	Source *Source        `json:"source,omitempty"`
	Values release.Values `json:"values,omitempty"`
	// Fixes are laid over the values in turn, after any values that the run reuses from the last revision.
	Fixes []release.Values `json:"fixes,omitempty"`
	// Notify is set in what a fleet keeps for its members.
	Notify release.Webhook `json:"notify,omitzero"`
}

// Source is a fetched source: a chart's files, or the YAML that anything else comes down to.
type Source struct {
	Chart bool   `json:"chart,omitempty"`
	Name  string `json:"name"`
	Files []File `json:"files"`
}

// File is one file of a source.
type File struct {
	Name string `json:"name"`
	Data []byte `json:"data"`
}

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
	// Tape holds the results of the random and certificate functions, for a fix to replay.
	Tape map[string][]json.RawMessage `json:"tape,omitempty"`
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
	// Identity is what the hook was first called in the run, if a fix has renamed it. Template is the file that it comes from.
	Identity string `json:"identity,omitempty"`
	Template string `json:"template,omitempty"`
}

// Key names the hook in the journal, as its step's HookKey does.
func (h Hook) Key() string { return cmp.Or(h.Identity, h.Step) }

// Runs reports whether the hook does work, unlike one that only provides for that, such as a ServiceAccount.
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

// has reports whether a label, as a person types it, names an object or a hook.
func (r *Rendered) has(label, namespace string) bool {
	named := func(o manifest.Object) bool { return manifest.RefOf(o).NamedIn([]string{label}, namespace) }
	return slices.ContainsFunc(r.Entries, func(entry Entry) bool { return named(entry.Object) }) ||
		slices.ContainsFunc(r.Hooks, func(hook Hook) bool { return named(hook.Object) || hook.Object.GetName() == "" }) // a generated name is not known here
}

// CheckNames refuses a --replace-object that names nothing, which would otherwise look as if it had worked.
func (r *Rendered) CheckNames(labels []string, namespace string) error {
	for _, label := range labels {
		if !r.has(label, namespace) {
			return trouble.Bad("--replace-object %.100s names no object of the release; write it as Kind/name, such as Deployment/web", label)
		}
	}
	return nil
}

// Mask hides the release's secrets.
func (r *Rendered) Mask() text.Mask { return text.NewMask(r.Secrets...) }

// Blocked is the entries that depend, directly or not, on a late object.
func (r *Rendered) Blocked(late []object.Ref) map[int]bool {
	isLate, blocked := object.SetOf(late), map[int]bool{}
	for changed := len(late) > 0; changed; {
		changed = false
		for i, entry := range r.Entries {
			if !blocked[i] && slices.ContainsFunc(entry.Needs, func(need manifest.Need) bool {
				return blocked[need.On] || isLate[r.Entries[need.On].Ref().Key()]
			}) {
				blocked[i], changed = true, true
			}
		}
	}
	return blocked
}

// Pin is a digest of the source's content, whatever folder or archive it came from.
func (s *Source) Pin() string {
	var sums []string
	for _, file := range s.Files {
		if !s.Chart { // the names are paths and line numbers
			file.Name = ""
		}
		sums = append(sums, file.Name+" "+digest(file.Data))
	}
	slices.Sort(sums)
	return digest([]byte(strings.Join(sums, "\n")))
}
