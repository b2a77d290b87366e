package wait

import (
	"slices"

	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/store/bundle"
)

// Rival is an old object that holds something which a new one needs, as when a chart renames a DaemonSet.
type Rival struct {
	object.Ref
	// Holds names the thing, and ErrorCode is the trouble of a pod that cannot get it.
	Holds     string
	ErrorCode run.ErrorCode
}

func (s Scope) rivalsOf(entry bundle.Entry) (rivals []Rival) {
	for _, old := range s.Rendered.Stale {
		if old.NamedIn(s.Named.PruneFirst, s.Namespace) {
			continue
		}
		for _, port := range old.HostPorts {
			if slices.Contains(manifest.HostPorts(entry.Object), port) {
				rivals = append(rivals, Rival{Ref: old.Ref, Holds: "host port " + port, ErrorCode: run.CodePortInUse})
			}
		}
		for _, claim := range old.Claims {
			if old.Namespace == entry.Object.GetNamespace() && slices.Contains(manifest.Claims(entry.Object), claim) {
				rivals = append(
					rivals,
					Rival{Ref: old.Ref, Holds: "the claim " + claim, ErrorCode: run.CodeVolumeInUse},
				)
			}
		}
	}
	return rivals
}

// blameRival names the old object that a pod waits for.
func (t Target) blameRival(found *trouble.Trouble, namespace string) {
	i := slices.IndexFunc(t.Rivals, func(rival Rival) bool { return rival.ErrorCode == found.ErrorCode })
	if i < 0 {
		return
	}
	old := t.Rivals[i].Label(namespace)
	if t.Is("apps", "DaemonSet") { // any other pod may yet find another node
		found.Kind = trouble.Final
	}
	found.Message = old + " holds " + t.Rivals[i].Holds + ", and is pruned only after the wait; " + found.Message
	found.Hint = "to prune it now: retry --prune-first " + old
}
