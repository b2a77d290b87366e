// Package observe watches objects until they are ready or a person is needed, and collects the evidence.
package observe

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	core "k8s.io/api/core/v1"
	discovery "k8s.io/api/discovery/v1"
	storage "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/belay/belay/internal/apply"
	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/manifest"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/readiness"
	"github.com/belay/belay/internal/run"
	"github.com/belay/belay/internal/trouble"
)

// Target is an object to wait for.
type Target struct {
	object.Ref
	// Endpoints waits for a Service to have a ready endpoint, for a bounded time.
	Endpoints bool
	// Unlabelled marks an object that lacks Helm's label, as a hook does, and is watched by name.
	Unlabelled bool
	// UID, if set, is the very object that is meant.
	UID string
	// Expires marks a Job that its TTL may have removed.
	Expires bool
}

func (t Target) query() query {
	q := query{apiVersion: t.APIVersion, kind: t.Kind, namespace: t.Namespace, labels: manifest.ManagedBySelector}
	if t.Unlabelled {
		q.labels, q.fields = "", "metadata.name="+t.Name
	}
	return q
}

// surroundings are the queries for what a verdict on the target looks at, besides the target.
func (t Target) surroundings() []query {
	warnings := query{apiVersion: "v1", kind: "Event", namespace: t.Namespace, fields: "type=Warning"}
	pods := query{apiVersion: "v1", kind: "Pod", namespace: t.Namespace}
	switch {
	case t.Namespace == "":
		return nil
	case t.Endpoints:
		return []query{warnings, pods, slicesIn(t.Namespace)}
	case t.Is("apps", "Deployment"):
		return []query{warnings, pods, {apiVersion: "apps/v1", kind: "ReplicaSet", namespace: t.Namespace}}
	case t.Is("apps", "StatefulSet", "DaemonSet", "ReplicaSet"), t.IsTask():
		return []query{warnings, pods}
	case t.Is("", "PersistentVolumeClaim"):
		return []query{warnings, {apiVersion: "v1", kind: "Event", namespace: t.Namespace, fields: "reason=WaitForFirstConsumer"}}
	}
	return []query{warnings}
}

func slicesIn(namespace string) query {
	return query{apiVersion: "discovery.k8s.io/v1", kind: "EndpointSlice", namespace: namespace}
}

// observer has one watch for each kind and namespace, however many objects there are.
type observer struct {
	cluster *kube.Cluster
	state   run.State
	targets []Target
	changed chan struct{}

	mu           sync.Mutex
	feeds        map[query]*feed
	surroundings []query
	memory       *readiness.Memory
	contracts    map[schema.GroupKind]readiness.Contract
	bindsLate    map[string]bool
	// lookups holds the outcome of each one-time read that has not succeeded yet.
	lookups  map[string]error
	unstated []string
}

func start(ctx context.Context, cluster *kube.Cluster, state run.State, targets []Target) *observer {
	o := &observer{
		cluster: cluster, state: state, targets: targets, changed: make(chan struct{}, 1), feeds: map[query]*feed{}, memory: readiness.NewMemory(),
		contracts: map[schema.GroupKind]readiness.Contract{}, bindsLate: map[string]bool{}, lookups: map[string]error{},
	}
	open := func(q query, optional bool) bool {
		_, known := o.feeds[q]
		if !known {
			o.feeds[q] = &feed{optional: optional, departed: map[string]meta.Object{}}
			go o.follow(ctx, q, o.feeds[q])
		}
		return !known
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, target := range targets {
		if open(target.query(), false) {
			o.learn(ctx, target.Ref)
		}
		for _, q := range target.surroundings() {
			if open(q, true) {
				o.surroundings = append(o.surroundings, q)
			}
		}
	}
	return o
}

// learn reads, once, what the cluster says about a kind: a custom resource's CRD, or the storage classes for claims.
func (o *observer) learn(ctx context.Context, ref object.Ref) {
	kind := schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind)
	switch {
	case ref.Is("", "PersistentVolumeClaim"):
		o.lookUp(ctx, "", func() error { // with no right to this, the claim's events say the same
			classes, err := o.cluster.Typed.StorageV1().StorageClasses().List(ctx, meta.ListOptions{})
			if err != nil {
				return err
			}
			o.change(func() {
				for _, class := range classes.Items {
					o.bindsLate[class.Name] = ptr.Deref(class.VolumeBindingMode, "") == storage.VolumeBindingWaitForFirstConsumer
				}
			})
			return nil
		})
	case strings.Contains(kind.Group, ".") && !ref.IsCRD():
		o.lookUp(ctx, "the CRD of "+ref.Kind, func() error {
			resource, err := o.cluster.Resolve(ctx, ref)
			if err != nil {
				return err
			}
			crd, err := apply.Get(ctx, o.cluster, object.Ref{APIVersion: "apiextensions.k8s.io/v1", Kind: "CustomResourceDefinition", Name: resource.GroupResource().String()})
			if crd != nil {
				o.change(func() { o.contracts[kind.GroupKind()] = readiness.ContractOf(crd, kind.Version) })
			}
			return err
		})
	}
}

func (o *observer) lookUp(ctx context.Context, what string, read func() error) {
	if _, begun := o.lookups[what]; begun {
		return
	}
	o.lookups[what] = nil
	go func() {
		err := read()
		for ; err != nil && !apierrors.IsForbidden(err); err = read() {
			o.change(func() { o.lookups[what] = err })
			select {
			case <-ctx.Done():
				return
			case <-time.After(time.Second):
			}
		}
		o.change(func() {
			if delete(o.lookups, what); err != nil && what != "" {
				o.unstated = append(o.unstated, what)
			}
		})
	}()
}

func (o *observer) change(edit func()) {
	o.mu.Lock()
	edit()
	o.mu.Unlock()
	select {
	case o.changed <- struct{}{}:
	default:
	}
}

func (o *observer) put(f *feed, item runtime.Object) {
	if pod, ok := item.(*core.Pod); ok {
		o.memory.See(pod, time.Now(), o.cluster.Now(), !f.listed)
	}
	if item, ok := item.(meta.Object); ok {
		item.SetManagedFields(nil)
		f.objects[item.GetName()] = item
	}
}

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
	case meant(last) && target.IsTask() && finished(scene.Judge(last)):
		j.live, j.Verdict = last, scene.Judge(last)
	case target.Expires:
		j.Verdict = readiness.Verdict{Ready: true, Note: "its TTL removed it before its result was read"}
	default:
		j.Detail = "missing"
		j.Troubles = []trouble.Trouble{trouble.New(trouble.Final, run.ReasonMissing, "it was deleted after it was applied")}
	}
	for i := range j.Troubles {
		j.Troubles[i].Object = target.Label(o.state.Namespace)
	}
	return j
}

// finished reports whether a Job or a Pod has a result of its own.
func finished(v readiness.Verdict) bool {
	return v.Ready || len(v.Troubles) > 0 && v.Troubles[0].Reason == run.ReasonJobFailed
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
