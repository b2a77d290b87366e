package wait

import (
	"k8s.io/apimachinery/pkg/labels"

	"github.com/belay/belay/internal/rules/health"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/internal/rules/readiness"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/store/bundle"
)

// Target is an object to wait for.
type Target struct {
	object.Ref
	// HasReplicas is set for a watch, if its manifest asks for some, and nothing is meant to scale it to zero.
	HasReplicas bool
	// Endpoints waits for a Service to have a ready endpoint, for a bounded time.
	Endpoints bool
	// Unlabelled marks an object that lacks Helm's label, as a hook does, and is watched by name.
	Unlabelled bool
	// UID, if set, is the very object that is meant.
	UID string
	// Expires marks an object that its TTL may have removed.
	Expires bool
	// Before is how a custom resource stood before the run, and WasUnchecked is set if an earlier wait has given its
	// status time to be written.
	Before       readiness.Before
	WasUnchecked bool
	// PodLabels narrow the watch on pods. With none, it is on all in the namespace.
	PodLabels labels.Set
	// ReliesOnLiveness is set if only a liveness probe tells how one of its containers does.
	ReliesOnLiveness bool
	// Rivals are old objects that hold what the target's pods need, and are pruned only after the wait.
	Rivals []Rival
}

func (t Target) query() query {
	q := query{apiVersion: t.APIVersion, kind: t.Kind, namespace: t.Namespace}
	if t.Unlabelled {
		q.fields = "metadata.name=" + t.Name
	} else {
		q.labels = manifest.ManagedBySelector
	}
	return q
}

func (t Target) needsPods() bool {
	return t.Namespace != "" && (t.Endpoints || t.KeepsPods() || t.IsTask() || health.IsCustom(t.Ref))
}

// surroundings are the queries for what a result on the target looks at, besides the target and its pods.
func (t Target) surroundings() []query {
	events := func(fields string) query {
		return query{apiVersion: "v1", kind: "Event", namespace: t.Namespace, fields: fields}
	}
	queries := []query{events("type=Warning")}
	if t.ReliesOnLiveness {
		queries = append(queries, events("reason="+readiness.EventKilling))
	}
	switch {
	case t.Namespace == "":
		return nil
	case t.Endpoints:
		return append(queries, endpointSlicesIn(t.Namespace))
	case t.Is("apps", "Deployment"):
		return append(queries, query{apiVersion: "apps/v1", kind: "ReplicaSet", namespace: t.Namespace})
	case t.Is("", "PersistentVolumeClaim"):
		return append(queries, events("reason=WaitForFirstConsumer"))
	}
	return queries
}

func endpointSlicesIn(namespace string) query {
	return query{apiVersion: "discovery.k8s.io/v1", kind: "EndpointSlice", namespace: namespace}
}

// Scope is what one wait is for.
type Scope struct {
	Rendered *bundle.Rendered
	Wave     int
	// The wait leaves out objects that are Late already or were Skipped.
	Late, Skipped []object.Ref
	// Settled is set if the objects were seen ready before. Those that expire are then not looked for again.
	Settled bool
	// Named has the objects that the apply has replaced or pruned on request, as labels in the release's Namespace.
	Named     bundle.Names
	Namespace string
}

// Targets lists what the wait after a wave is for.
//
// The last wait is for everything. Those before are only for what the next wave needs, or an operator that needs its
// own custom resource in order to become ready would wait for ever.
func Targets(scope Scope) []Target {
	rendered := scope.Rendered
	setAside := rendered.SetAside(scope.Late, scope.Skipped)
	seen := map[manifest.Need]bool{}
	var targets []Target
	for _, need := range needsAfter(rendered, scope.Wave, scope.Late) {
		entry := rendered.Entries[need.On]
		hasReadiness := need.Endpoints || readiness.Waits(entry.Object)
		expires := readiness.Expires(entry.Object)
		mayBeGone := expires && scope.Settled && !entry.Ref().NamedIn(scope.Named.Replace, scope.Namespace)
		if seen[need] || setAside[need.On] || !hasReadiness || mayBeGone {
			continue
		}
		seen[need] = true
		target := Target{Ref: entry.Ref(), Endpoints: need.Endpoints, Expires: expires, Before: entry.Before}
		target.PodLabels = PodLabels(entry.Object)
		target.ReliesOnLiveness = readiness.ReliesOnLiveness(entry.Object)
		target.Rivals = scope.rivalsOf(entry)
		targets = append(targets, target)
	}
	return targets
}

// needsAfter lists what must be ready before the run continues from a wave.
func needsAfter(rendered *bundle.Rendered, wave int, late []object.Ref) []manifest.Need {
	isLast := wave == rendered.Waves()-1
	blocked := rendered.Blocked(late)
	var needs []manifest.Need
	for i, entry := range rendered.Entries {
		switch {
		case isLast:
			needs = append(needs, manifest.Need{On: i})
		case entry.Wave == wave+1 && !blocked[i]:
			needs = append(needs, entry.Needs...)
		}
	}
	return needs
}

// HintAtOrder points at --wait=hookOnly where pods look as if they needed something that comes after the wait.
func (r *Ending) HintAtOrder(plan run.Plan) {
	if len(r.Evidence.Causes) == 0 || r.Evidence.Causes[0].Hint != "" {
		return
	}
	cause := &r.Evidence.Causes[0]
	switch code := r.Evidence.ErrorCode; {
	case code == run.CodeLacking && len(plan.Post.List) > 0:
		cause.Hint = "if the pods need what a post hook makes: " +
			"skip this wait, and use --wait=hookOnly for this chart"
	case code == run.CodeVolumeInUse && plan.Stale > 0:
		cause.Hint = "if an old pod that is to be pruned holds the volume: " +
			"skip this wait, and use --wait=hookOnly for this change"
	}
}
