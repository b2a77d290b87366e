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
	apiwait "k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/ptr"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/rules/health"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/internal/rules/readiness"
)

// observer has one watch for each kind and namespace, however many objects there are.
type observer struct {
	cluster *kube.Cluster
	// namespace is the release's, for labels.
	namespace         string
	seenVersion       string
	settle            time.Duration
	rules             *health.Rules
	began, runStarted time.Time
	targets           []Target
	// changed gets a value when there may be something new to see.
	changed chan struct{}

	mu           sync.Mutex
	feeds        map[query]*feed
	surroundings []query
	memory       *readiness.Memory
	contracts    map[schema.GroupKind]readiness.Contract
	bindsLate    map[string]bool
	owners       *ownerTracer
	// lookups holds the one-time reads that have not succeeded yet, each with its last error.
	lookups map[string]error
	// forbidden names the one-time reads that this account may not make.
	forbidden []string
}

// observe starts following the targets and their surroundings, until ctx ends.
func (w Waiter) observe(ctx context.Context, targets []Target) *observer {
	o := &observer{
		cluster:     w.Cluster,
		namespace:   w.Run.Namespace,
		seenVersion: w.SeenVersion,
		settle:      w.Limits.Settle,
		rules:       w.Rules,
		began:       w.Began,
		runStarted:  w.RunStarted,
		targets:     targets,
		changed:     make(chan struct{}, 1),
		feeds:       map[query]*feed{},
		memory:      readiness.NewMemory(),
		contracts:   map[schema.GroupKind]readiness.Contract{},
		bindsLate:   map[string]bool{},
		lookups:     map[string]error{},
	}
	o.owners = newOwnerTracer(ctx, o)
	o.mu.Lock()
	defer o.mu.Unlock()
	pods := w.podQueriesByNamespace(targets)
	for _, target := range targets {
		if q := target.query(); o.feeds[q] == nil {
			o.startFeed(ctx, q, &feed{})
			o.learnAboutKind(ctx, target.Ref)
		}
		for _, q := range append(target.surroundings(), pods[target.Namespace]...) {
			if o.feeds[q] == nil {
				o.startFeed(ctx, q, &feed{optional: true})
				o.surroundings = append(o.surroundings, q)
			}
		}
	}
	return o
}

func (o *observer) startFeed(ctx context.Context, q query, f *feed) {
	f.departed = map[string]meta.Object{}
	o.feeds[q] = f
	go o.follow(ctx, q, f)
}

// learnAboutKind reads, once, what the cluster says about a kind: a custom resource's CRD, or the storage classes for
// PVCs.
func (o *observer) learnAboutKind(ctx context.Context, ref object.Ref) {
	switch {
	case ref.Is("", "PersistentVolumeClaim"):
		o.lookUp(ctx, "storage classes", o.readStorageClasses)
	case strings.Contains(ref.Key().Group, ".") && !ref.IsCRD():
		o.lookUp(ctx, "the CRD of "+ref.Kind, func(ctx context.Context) error { return o.readContract(ctx, ref) })
	}
}

func (o *observer) readStorageClasses(ctx context.Context) error {
	classes, err := o.cluster.Typed.StorageV1().StorageClasses().List(ctx, meta.ListOptions{})
	if apierrors.IsForbidden(err) { // the claim's events say the same
		return nil
	}
	if err != nil {
		return err
	}
	o.change(func() {
		for _, class := range classes.Items {
			mode := ptr.Deref(class.VolumeBindingMode, "")
			o.bindsLate[class.Name] = mode == storage.VolumeBindingWaitForFirstConsumer
		}
	})
	return nil
}

func (o *observer) readContract(ctx context.Context, ref object.Ref) error {
	resource, err := o.cluster.Resolve(ctx, ref)
	if err != nil {
		return err
	}
	crd, err := o.cluster.Get(ctx, object.Ref{
		APIVersion: "apiextensions.k8s.io/v1",
		Kind:       "CustomResourceDefinition",
		Name:       resource.GroupResource().String(),
	})
	if crd == nil {
		return err
	}
	kind := schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind)
	o.change(func() { o.contracts[kind.GroupKind()] = readiness.ContractOf(crd, kind.Version) })
	return nil
}

// lookUp tries a read every second until it succeeds or is forbidden. No snapshot is current before that.
func (o *observer) lookUp(ctx context.Context, what string, read func(context.Context) error) {
	if _, begun := o.lookups[what]; begun {
		return
	}
	o.lookups[what] = nil
	ctx, stop := context.WithCancel(ctx)
	go apiwait.UntilWithContext(ctx, func(ctx context.Context) {
		err := read(ctx)
		if err != nil && !apierrors.IsForbidden(err) {
			o.change(func() { o.lookups[what] = err })
			return
		}
		stop()
		o.change(func() {
			delete(o.lookups, what)
			if err != nil {
				o.forbidden = append(o.forbidden, what)
			}
		})
	}, time.Second)
}

// change edits the observer under its lock, and wakes the wait.
func (o *observer) change(edit func()) {
	o.mu.Lock()
	edit()
	o.mu.Unlock()
	select {
	case o.changed <- struct{}{}:
	default:
	}
}

// put files an object in its feed.
func (o *observer) put(f *feed, item runtime.Object) {
	if pod, ok := item.(*core.Pod); ok {
		o.memory.Observe(pod, time.Now(), o.cluster.Now(), !f.listed)
	}
	if custom, ok := item.(manifest.Object); ok && health.IsCustom(manifest.RefOf(custom)) {
		o.memory.ObserveCustom(o.rules, custom, time.Now())
	}
	if item, ok := item.(meta.Object); ok {
		item.SetManagedFields(nil)
		f.objects[item.GetName()] = item
	}
}
