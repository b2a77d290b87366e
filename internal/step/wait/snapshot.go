package wait

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	batch "k8s.io/api/batch/v1"
	core "k8s.io/api/core/v1"
	discovery "k8s.io/api/discovery/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/internal/rules/readiness"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
)

// judged is a target with its result.
type judged struct {
	Target
	readiness.Result
	// live is nil if the object is not there.
	live meta.Object
}

// hasStarted reports whether a task has done any work.
func (j judged) hasStarted() bool {
	if job, isJob := j.live.(*batch.Job); isJob && job.Status.Failed+job.Status.Succeeded > 0 {
		return true
	}
	return j.Ready || slices.ContainsFunc(j.Pods, readiness.HasStarted)
}

// snapshot is one consistent judgement of all the targets.
type snapshot struct {
	// current is false while some feed has not been read or is broken, and readErrors then says why.
	// Such a snapshot judges nothing.
	current    bool
	readErrors []trouble.Trouble

	targets []judged
	scene   *readiness.Scene
	// forbidden names what this account may not read.
	forbidden []string
}

func (o *observer) snapshot() snapshot {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.isCurrent() {
		return snapshot{readErrors: o.readErrors()}
	}
	s := snapshot{
		current:   true,
		scene:     readiness.NewScene(time.Now(), o.settle, o.memory),
		forbidden: slices.Clone(o.forbidden),
	}
	s.scene.Rules = o.rules
	s.scene.Began = o.began
	s.scene.RunStarted = o.runStarted
	s.scene.Contracts = o.contracts
	s.scene.BindsLate = o.bindsLate
	added := map[types.UID]bool{}
	for _, q := range o.surroundings {
		s.addSurroundings(q, o.feeds[q], added)
	}
	if !o.traceOwners(s.scene) {
		return snapshot{}
	}
	for _, target := range o.targets {
		s.targets = append(s.targets, o.judge(s.scene, target))
	}
	return s
}

func (o *observer) isCurrent() bool {
	for _, f := range o.feeds {
		if !f.listed || f.err != nil {
			return false
		}
	}
	return len(o.lookups) == 0
}

// readErrors lists the errors of the feeds and lookups, in an order that does not change from one call to the next.
func (o *observer) readErrors() []trouble.Trouble {
	errs := slices.Collect(maps.Values(o.lookups))
	for _, f := range o.feeds {
		errs = append(errs, f.err)
	}
	var readErrors []trouble.Trouble
	for _, err := range errs {
		if err != nil {
			readErrors = append(readErrors, trouble.Classify(err))
		}
	}
	slices.SortFunc(readErrors, func(a, b trouble.Trouble) int { return cmp.Compare(a.Message, b.Message) })
	return readErrors
}

// addSurroundings passes over what has been added, since two selectors can match one pod.
func (s *snapshot) addSurroundings(q query, f *feed, added map[types.UID]bool) {
	if f.forbidden {
		s.forbidden = append(s.forbidden, strings.ToLower(q.kind)+"s")
		if q.kind == "Pod" || q.kind == "ReplicaSet" {
			s.scene.PodsHidden = true
		}
		s.scene.EventsHidden = s.scene.EventsHidden || q.kind == "Event"
	}
	for _, name := range slices.Sorted(maps.Keys(f.objects)) {
		if o := f.objects[name]; !added[o.GetUID()] {
			added[o.GetUID()] = true
			s.scene.Add(o)
		}
	}
}

func (o *observer) judge(scene *readiness.Scene, target Target) judged {
	f := o.feeds[target.query()]
	live := f.objects[target.Name]
	departed := f.departed[target.Name]
	j := judged{Target: target}
	switch {
	case target.means(live):
		j.live = live
		j.Result = o.judgeLive(scene, target, live)
	case target.means(departed) && target.IsTask() && hadResult(target, scene.Judge(departed)):
		j.live = departed
		j.Result = scene.Judge(departed)
	default:
		t := trouble.New(trouble.Final, run.ReasonMissing, "it was deleted after it was applied")
		if target.Expires {
			t.Message = "it was deleted, perhaps by its TTL, before its result was read"
		}
		if target.IsTask() || target.Expires {
			t.Hint = "it may have run; check what it does, and then retry runs it again, or skip continues without it"
		}
		j.Result = readiness.Result{Detail: "missing", Troubles: []trouble.Trouble{t.WithCode(run.CodeMissing)}}
	}
	j.label(o.namespace)
	return j
}

// label names the target in each of its troubles. namespace is the release's.
func (j judged) label(namespace string) {
	for i := range j.Troubles {
		j.Troubles[i].Object = j.Label(namespace)
		j.blameRival(&j.Troubles[i], namespace)
	}
}

// means reports whether an object of the target's name is there, and is the one that is meant.
func (t Target) means(live meta.Object) bool {
	return live != nil && (t.UID == "" || t.UID == string(live.GetUID()))
}

func (o *observer) judgeLive(scene *readiness.Scene, target Target, live meta.Object) readiness.Result {
	if service, ok := live.(*core.Service); ok && target.Endpoints {
		return scene.Backing(service, o.hasEndpoint(service))
	}
	verdict := scene.Judge(live)
	if custom, ok := live.(manifest.Object); ok {
		verdict = scene.Settling(target.Before, custom, scene.Since(target.Before, custom, verdict))
	}
	if pod, ok := live.(*core.Pod); ok && pod.DeletionTimestamp != nil && !verdict.Ready {
		verdict.Troubles = nil // deleting a pod makes it fail, which says nothing about its work
	}
	return verdict
}

// hadResult reports whether a deleted Job or Pod had a result of its own. A Pod fails just by being deleted.
func hadResult(target Target, last readiness.Result) bool {
	jobFailed := target.Kind == "Job" && len(last.Troubles) > 0 && last.Troubles[0].ErrorCode == run.CodeTaskFailed
	return last.Ready || jobFailed
}

// hasEndpoint gives the Service the benefit of the doubt if its endpoints may not be read.
func (o *observer) hasEndpoint(service *core.Service) bool {
	isReady := func(e discovery.Endpoint) bool { return ptr.Deref(e.Conditions.Ready, true) }
	f := o.feeds[endpointSlicesIn(service.Namespace)]
	for _, item := range f.objects {
		slice, ok := item.(*discovery.EndpointSlice)
		if !ok || slice.Labels[discovery.LabelServiceName] != service.Name {
			continue
		}
		if slices.ContainsFunc(slice.Endpoints, isReady) {
			return true
		}
	}
	return f.forbidden
}

func (s snapshot) unchecked() (refs []object.Ref) {
	for _, j := range s.targets {
		if j.Unchecked {
			refs = append(refs, j.Ref)
		}
	}
	return refs
}

func (s snapshot) warnings(namespace string) []string {
	var warnings []string
	for _, j := range s.targets {
		if j.Note != "" {
			warnings = append(warnings, j.Label(namespace)+" was not waited for: "+j.Note)
		}
	}
	if len(s.forbidden) > 0 {
		forbidden := slices.Compact(slices.Sorted(slices.Values(s.forbidden)))
		warnings = append(warnings,
			"this account may not read "+strings.Join(forbidden, " or ")+", so causes may be incomplete")
	}
	return warnings
}
