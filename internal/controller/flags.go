package controller

import (
	"strings"

	"github.com/belay/belay/release"
)

// fieldsForFlags has the field of the spec for each flag that a refusal can name.
var fieldsForFlags = strings.NewReplacer(
	"belay upgrade --supersede", "spec.suspend, and then belay upgrade --supersede",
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

// inTermsOfTheSpec words a refusal for one who has no command line to add a flag to.
func inTermsOfTheSpec(cause release.Cause) release.Cause {
	cause.Message = fieldsForFlags.Replace(cause.Message)
	cause.Hint = fieldsForFlags.Replace(cause.Hint)
	return cause
}
