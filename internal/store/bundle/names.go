package bundle

import (
	"slices"

	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/release"
)

// Names are the objects that a person has named in options, as Kind/name.
type Names struct{ Replace, PruneFirst []string }

// NamesIn is those of a run's options.
func NamesIn(options release.Options) Names {
	return Names{Replace: options.ReplaceObjects, PruneFirst: options.PruneFirst}
}

// CheckNames refuses a name that the run cannot act on, which would otherwise look as if it had worked.
func (r *Rendered) CheckNames(names Names, namespace string) error {
	for _, label := range names.Replace {
		if !r.mayHave(label, namespace) {
			return trouble.Bad("--replace-object %.100s names no object of the release; "+
				"write it as Kind/name, such as Deployment/web", label)
		}
	}
	for _, label := range names.PruneFirst {
		i := slices.IndexFunc(r.Stale, func(stale Stale) bool { return stale.NamedIn([]string{label}, namespace) })
		if i < 0 {
			return trouble.Bad("--prune-first %.100s names no object that the run is to prune; "+
				"write it as Kind/name, such as DaemonSet/agent", label)
		}
		if r.Stale[i].HoldsData() {
			return trouble.Bad(
				"--prune-first %.100s would destroy data, and data is deleted only after the wait and an approval",
				label,
			)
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
