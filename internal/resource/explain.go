package resource

import (
	"fmt"
	"strings"

	"github.com/belay/belay/internal/converge"
	"github.com/belay/belay/internal/store/record"
	"github.com/belay/belay/internal/util/text"
	"github.com/belay/belay/release"
)

// fieldsForFlags has the field of the spec for each flag that a refusal can name.
var fieldsForFlags = strings.NewReplacer(
	"--create-namespace", "spec.createNamespace",
	"--force-conflicts", "spec.forceConflicts",
	"--labels", "spec.labels",
	"--no-preflight", "spec.noPreflight",
	"--prune-first", "spec.pruneFirst:",
	"--replace-object", "spec.replaceObjects:",
	"--skip-crds", "spec.skipCRDs",
	"--skip-schema-validation", "spec.skipSchemaValidation",
	"--take-ownership", "spec.takeOwnership",
)

// InTermsOfTheSpec names the fields of a BelayRelease where a cause names flags.
func InTermsOfTheSpec(cause release.Cause) release.Cause {
	cause.Message = fieldsForFlags.Replace(cause.Message)
	cause.Hint = fieldsForFlags.Replace(cause.Hint)
	return cause
}

// WhyTakenAway says what a person has done to a release that is TakenAway. The phase is Aborted or Superseded.
func WhyTakenAway(found converge.Found) (release.Phase, release.Cause) {
	phase, reason := release.Superseded, "ChangedOutside"
	last := found.Index.LastRecord()
	isInstalled := last.IsInstalled() && last.Status != record.Uninstalling
	what := fmt.Sprintf("revision %d was not made from the BelayRelease", last.Revision)
	switch j := found.Journal; {
	case !isInstalled && found.Seen.Phase != release.Aborted:
		reason, what = "Uninstalled", "the release was uninstalled"
	case j == nil:
	case j.State.Operation == release.Rollback:
		phase, reason = release.Aborted, "RolledBack"
		what = fmt.Sprintf("%s rolled the release back to revision %d", j.State.StartedBy, j.State.Target)
		if j.State.Phase != release.Succeeded {
			what += ", and that did not finish"
		}
	case j.State.Phase == release.Aborted:
		phase, reason, what = release.Aborted, "Aborted", "its run was aborted"
		if decisions := j.State.Decisions; len(decisions) > 0 {
			what = "its run was ended: " + decisions[len(decisions)-1].String()
		}
	}
	return phase, release.Cause{Reason: reason, Message: text.Line(what, 1000)}
}

// WhyHookChoice names the changed hooks of a release that NeedsHookChoice.
func (g Goal) WhyHookChoice(found converge.Found) release.Cause {
	why := "the new chart or values change a hook that has run"
	if refused := g.RefusedFix(found); refused != nil {
		why, _, _ = strings.Cut(strings.Replace(refused.Refused, "the fix", "the new spec", 1), ": choose")
	}
	return release.Cause{Reason: "ChangedHooks", Message: why}
}
