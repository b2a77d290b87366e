package wait

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	core "k8s.io/api/core/v1"
	discovery "k8s.io/api/discovery/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/belay/belay/internal/rules/readiness"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/rules/trouble"
)

// judged is a target with its verdict.
type judged struct {
	Target
	readiness.Verdict
	// live is nil if the object is not there.
	live meta.Object
}

// look is one consistent judgement of all the targets.
type look struct {
	all   []judged
	scene *readiness.Scene
	// current is false while some feed has not been read or is broken, and faults then says why. Such a look judges nothing.
	current bool
	faults  []trouble.Trouble
	unread  []string
}

func (o *observer) look() look {
	o.mu.Lock()
	defer o.mu.Unlock()
	l := look{current: len(o.lookups) == 0, unread: slices.Clone(o.unstated)}
	errs := slices.Collect(maps.Values(o.lookups))
	for _, f := range o.feeds {
		l.current, errs = l.current && f.listed && f.err == nil, append(errs, f.err)
	}
	for _, err := range errs {
		if err != nil {
			l.faults = append(l.faults, trouble.Classify(err))
		}
	}
	if slices.SortFunc(l.faults, func(a, b trouble.Trouble) int { return cmp.Compare(a.Message, b.Message) }); !l.current {
		return l
	}
	l.scene = readiness.NewScene(time.Now(), o.state.Limits.Settle, o.memory)
	l.scene.Contracts, l.scene.BindsLate = o.contracts, o.bindsLate
	for _, q := range o.surroundings {
		f := o.feeds[q]
		if f.hidden {
			l.unread = append(l.unread, strings.ToLower(q.kind)+"s")
			l.scene.PodsHidden = l.scene.PodsHidden || q.kind == "Pod" || q.kind == "ReplicaSet"
		}
		for _, name := range slices.Sorted(maps.Keys(f.objects)) {
			l.scene.Add(f.objects[name])
		}
	}
	for _, target := range o.targets {
		l.all = append(l.all, o.judge(l.scene, target))
	}
	return l
}

func (o *observer) judge(scene *readiness.Scene, target Target) judged {
	f := o.feeds[target.query()]
	meant := func(live meta.Object) bool {
		return live != nil && (target.UID == "" || target.UID == string(live.GetUID()))
	}
	j := judged{Target: target}
	switch live, last := f.objects[target.Name], f.departed[target.Name]; {
	case meant(live):
		j.live, j.Verdict = live, scene.Judge(live)
		if service, ok := live.(*core.Service); ok && target.Endpoints {
			j.Verdict = scene.Backing(service, o.hasEndpoint(service))
		}
		if pod, ok := live.(*core.Pod); ok && pod.DeletionTimestamp != nil && !j.Ready {
			j.Troubles = nil // deleting a pod makes it fail, which says nothing about its work
		}
	case meant(last) && target.IsTask() && finished(target, scene.Judge(last)):
		j.live, j.Verdict = last, scene.Judge(last)
	case target.Expires:
		j.Verdict = readiness.Verdict{Ready: true, Note: "its TTL removed it before its result was read"}
	default:
		j.Detail = "missing"
		j.Troubles = []trouble.Trouble{trouble.New(trouble.Final, run.ReasonMissing, "it was deleted after it was applied").WithFault(run.FaultMissing)}
	}
	for i := range j.Troubles {
		j.Troubles[i].Object = target.Label(o.state.Namespace)
	}
	return j
}

// finished reports whether a deleted Job or Pod had a result of its own. A Pod fails just by being deleted.
func finished(target Target, v readiness.Verdict) bool {
	return v.Ready || target.Kind == "Job" && len(v.Troubles) > 0 && v.Troubles[0].Fault == run.FaultTaskFailed
}

func (o *observer) hasEndpoint(service *core.Service) bool {
	f := o.feeds[slicesIn(service.Namespace)]
	for _, item := range f.objects {
		slice, ok := item.(*discovery.EndpointSlice)
		if ok && slice.Labels[discovery.LabelServiceName] == service.Name &&
			slices.ContainsFunc(slice.Endpoints, func(e discovery.Endpoint) bool { return ptr.Deref(e.Conditions.Ready, true) }) {
			return true
		}
	}
	return f.hidden
}

func (l look) warnings(namespace string) []string {
	var warnings []string
	for _, j := range l.all {
		if j.Note != "" {
			warnings = append(warnings, fmt.Sprintf("%s: no wait for what cannot happen: %s", j.Label(namespace), j.Note))
		}
	}
	if slices.Sort(l.unread); len(l.unread) > 0 {
		warnings = append(warnings, "this account may not read "+strings.Join(slices.Compact(l.unread), " or ")+", so causes may be incomplete")
	}
	return warnings
}
