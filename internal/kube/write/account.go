package write

import (
	"cmp"
	"slices"

	"github.com/belay/belay/internal/rules/manifest"
)

// A pod template has its service account twice, and the API server fills each of these fields in from the other. So it
// takes both to drop the account, or to change it by the deprecated field.
var accountFields = []string{"serviceAccountName", "serviceAccount"}

// AccountOf is the service account of an object's pods, or "".
func AccountOf(o manifest.Object) string {
	spec := manifest.Map(manifest.PodTemplate(o), "spec")
	return cmp.Or(manifest.String(spec, accountFields[0]), manifest.String(spec, accountFields[1]))
}

// wouldKeepAccount reports whether the release asks for another service account, and an apply would keep the old one.
func (w *writing) wouldKeepAccount() bool {
	live := AccountOf(w.live)
	setsName := manifest.String(manifest.PodTemplate(w.desired), "spec", accountFields[0]) != ""
	hadIt := func(earlier manifest.Object) bool { return AccountOf(earlier) == live }
	return live != "" && !setsName && AccountOf(w.desired) != live && slices.ContainsFunc(w.earlier, hadIt) &&
		!w.ref.Is("", "Pod") // admission gives a bare pod the default account
}

func removeAccount(o manifest.Object) {
	for _, field := range accountFields {
		delete(manifest.Map(manifest.PodTemplate(o), "spec"), field)
	}
}
