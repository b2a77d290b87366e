package readiness

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/rules/fields"
	"github.com/belay/belay/internal/rules/health"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/object"
)

// Before is how a custom resource stood when the run was planned. A status that does not say which generation it is
// about continues saying "ready" after a change, and only a comparison shows that nothing has looked at the change yet.
type Before struct {
	Generation int64 `json:"generation,omitempty"`
	// Status is a digest of the status, or of those of its Fields that tell one change from the next.
	Status string   `json:"status,omitempty"`
	Fields []string `json:"fields,omitempty"`
	// Follows names another object that the run changes, and that the resource's controller must notice.
	Follows string `json:"follows,omitempty"`
}

// BeforeOf notes how a live custom resource stands.
func BeforeOf(live manifest.Object) Before {
	return Before{Generation: live.GetGeneration(), Status: statusDigest(live, nil)}
}

func statusDigest(o manifest.Object, fields []string) string {
	if fields == nil {
		return manifest.Digest(o.Object["status"])
	}
	var values []any
	for _, field := range fields {
		values = append(values, manifest.Map(o.Object, "status")[field])
	}
	return manifest.Digest(values...)
}

// Followed lists the objects whose change starts a new analysis of a Flagger Canary: its workload, and the ConfigMaps
// and Secrets that it tracks. The Canary's own generation does not rise for those. Any other resource follows nothing.
func Followed(live manifest.Object) (followed []object.Ref) {
	spec := manifest.Map(live.Object, "spec")
	if !manifest.RefOf(live).Is("flagger.app", "Canary") || spec["suspend"] == true {
		return nil
	}
	namespace := live.GetNamespace()
	for tracked := range manifest.Map(live.Object, "status", "trackedConfigs") {
		kind, name, _ := strings.Cut(tracked, "/")
		kind = map[string]string{"configmap": "ConfigMap", "secret": "Secret"}[kind]
		followed = append(followed, object.Ref{APIVersion: "v1", Kind: kind, Namespace: namespace, Name: name})
	}
	slices.SortFunc(followed, func(a, b object.Ref) int { return cmp.Compare(a.Kind+a.Name, b.Kind+b.Name) })
	return append(followed, object.Ref{
		APIVersion: cmp.Or(manifest.String(spec, "targetRef", "apiVersion"), "apps/v1"),
		Kind:       manifest.String(spec, "targetRef", "kind"),
		Namespace:  namespace,
		Name:       manifest.String(spec, "targetRef", "name"),
	})
}

// Following is BeforeOf for a Canary of which the run changes a Followed object.
func Following(live manifest.Object, changed object.Ref) Before {
	before := Before{Generation: live.GetGeneration(), Follows: changed.Label(live.GetNamespace())}
	status := manifest.Map(live.Object, "status")
	// Flagger writes the rest of the status during an earlier analysis, and at each interval after a failed one.
	switch phase := manifest.String(status, "phase"); {
	case phase == "Initialized", phase == "Succeeded", status["lastAppliedSpec"] == nil:
	case phase == "Failed" && changed.APIVersion != "v1":
		before.Fields = onlyTheWorkload
	default:
		before.Fields = []string{"lastAppliedSpec", "trackedConfigs"}
	}
	before.Status = statusDigest(live, before.Fields)
	return before
}

// onlyTheWorkload are the Fields for a failed Canary of which the run changes the workload and no configuration.
var onlyTheWorkload = []string{"lastAppliedSpec"}

// isBackAtPromoted reports whether a failed Canary's workload is at the version that still serves, and the run has
// changed none of its configuration. Flagger then starts no analysis, and the phase stays Failed.
func isBackAtPromoted(before Before, canary manifest.Object) bool {
	status := manifest.Map(canary.Object, "status")
	promoted := manifest.String(status, "lastPromotedSpec")
	return manifest.RefOf(canary).Is("flagger.app", "Canary") && status["phase"] == "Failed" &&
		promoted != "" && promoted == manifest.String(status, "lastAppliedSpec") &&
		(before.Follows == "" || slices.Equal(before.Fields, onlyTheWorkload))
}

// Since corrects the result on a custom resource whose status is from before the run's change.
func (s *Scene) Since(before Before, o manifest.Object, v Result) Result {
	if !health.HasStatus(o) {
		return v
	}
	isUnchanged := before.Status != "" &&
		(statusDigest(o, before.Fields) == before.Status || before.Status == StillUnanswered.Status)
	if before.Follows != "" && isUnchanged && Followed(o) != nil { // the run may have suspended it
		return s.notReady(o, "NotReady", "Flagger has not noticed the change to "+before.Follows+" yet")
	}
	if isBackAtPromoted(before, o) {
		return Result{
			Ready:     true,
			Unchecked: true,
			Detail:    "its last analysis failed, and its workload is at the version that Flagger last promoted",
		}
	}
	if before.Status == "" || !v.Ready || v.Unchecked || o.GetGeneration() <= before.Generation || health.IsDated(o) {
		return v
	}

	// The API server keeps these times to the second, so within one second the content decides.
	specWritten, statusWritten := lastWrites(o)
	isLater := statusWritten.After(specWritten)
	mayBeLater := statusWritten.IsZero() || statusWritten.Equal(specWritten)
	if isLater || mayBeLater && !isUnchanged {
		return v
	}
	const detail = "nothing has written its status since its spec changed"
	if s.Began.IsZero() {
		return Result{Ready: true, Unchecked: true, Detail: detail}
	}
	v = s.notReady(o, "NotReady", detail)
	v.Patience = max(patienceIfExpected, s.Settle)
	return v
}

// lastWrites says when the release last wrote the object, and when anything else that writes its status did.
func lastWrites(o manifest.Object) (spec, status time.Time) {
	for _, entry := range o.GetManagedFields() {
		switch {
		case entry.Time == nil || entry.FieldsV1 == nil:
		case entry.Manager == fields.Manager:
			if entry.Time.After(spec) {
				spec = entry.Time.Time
			}
		case strings.Contains(entry.FieldsV1.String(), `f:status`) && entry.Time.After(status):
			status = entry.Time.Time
		}
	}
	return spec, status
}

// MayBeStale reports whether a live custom resource's status is undated, and no later than the release's last write.
func MayBeStale(live manifest.Object) bool {
	spec, status := lastWrites(live)
	return health.HasStatus(live) && !health.IsDated(live) && !status.After(spec)
}

// StillUnanswered is for a resource that an earlier run has left unchecked. Only the times of its writes can clear it.
var StillUnanswered = Before{Status: "from before an earlier run"}
