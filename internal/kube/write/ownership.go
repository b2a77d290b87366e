package write

import (
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
)

// Owns reports whether the object's marks name the run's release.
func (a Applier) Owns(live manifest.Object) bool {
	return manifest.Owner(live) == a.Run.Namespace+"/"+a.Run.Release
}

// IsAnotherReleases reports whether the object's marks name another release.
func (a Applier) IsAnotherReleases(live manifest.Object) bool {
	return manifest.Owner(live) != "" && !a.Owns(live)
}

// CheckOwner refuses an object that is not the release's, unless the run may take it.
func (a Applier) CheckOwner(live manifest.Object) error {
	if a.Owns(live) || a.Options.TakeOwnership {
		return nil
	}
	t := trouble.New(trouble.Final, "NotOwned", "it exists and belongs to %s", ownerOf(live))
	t.Hint = "to make it part of this release: --take-ownership"
	return t.WithCode(run.CodeNotOwned)
}

func ownerOf(live manifest.Object) string {
	if owner := manifest.Owner(live); owner != "" {
		return "the release " + owner
	}
	return "no release"
}

// MayPrune reports whether a stale object is still the release's to delete, and notes why if it is not.
// With unmarked, it is known to be the release's though it has no marks.
func (a Applier) MayPrune(live manifest.Object, unmarked bool) bool {
	ref := manifest.RefOf(live)
	isOwn := a.Owns(live) || unmarked && manifest.Owner(live) == ""
	switch {
	case !isOwn:
		a.Note(ref, "not deleted, since it belongs to %s", ownerOf(live))
		return false
	case manifest.Kept(live):
		a.Note(ref, "kept, by its resource policy")
		return false
	}
	return true
}
