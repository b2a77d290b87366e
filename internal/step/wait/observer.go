// Package wait watches objects until they are ready or a person is needed, and collects the evidence.
package wait

import (
	"context"
	"strings"
	"sync"
	"time"

	core "k8s.io/api/core/v1"
	storage "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/internal/rules/readiness"
	"github.com/belay/belay/internal/rules/run"
	"github.com/belay/belay/internal/step/apply"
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
