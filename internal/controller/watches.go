package controller

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	core "k8s.io/api/core/v1"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/tools/cache"

	"github.com/belay/belay/api/v1alpha1"
	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/resource"
	"github.com/belay/belay/internal/store/freeze"
	"github.com/belay/belay/internal/store/journal"
	"github.com/belay/belay/release"
)

// The controller's own account may read no Secret, so it cannot have one watch for the whole cluster. It watches each
// namespace as the service accounts there do, by metadata alone, and stores nothing. Where an account may not watch, a
// change is noticed at the next interval.

var (
	secrets    = core.SchemeGroupVersion.WithResource("secrets")
	configMaps = core.SchemeGroupVersion.WithResource("configmaps")
)

// stream is one watch.
type stream struct {
	namespace, account string
	resource           schema.GroupVersionResource
}

// subscription is for one object by its name, or for the records and journals of one release.
type subscription struct {
	stream
	topic string
}

func releaseTopic(name string) string { return "release/" + name }

// subscriptionsOf has the release's own first.
func subscriptionsOf(ctx context.Context, cluster *kube.Cluster, br *v1alpha1.BelayRelease) (all []subscription) {
	add := func(kind schema.GroupVersionResource, topic string) {
		all = append(all, subscription{stream{br.Namespace, string(br.Spec.ServiceAccountName), kind}, topic})
	}
	add(secrets, releaseTopic(br.Name))
	for _, from := range br.Spec.ValuesFrom {
		kind := configMaps
		if from.Kind == "Secret" {
			kind = secrets
		}
		add(kind, string(from.Name))
	}
	if login := br.Spec.Source.SecretRef; login != nil {
		add(secrets, string(login.Name))
	}
	if br.Spec.Source.FluxRef == nil {
		return all
	}
	if ref, err := resource.FluxSource(ctx, cluster, br); err == nil { // reading the input reports the error
		if served, err := cluster.Resolve(ctx, ref); err == nil {
			add(served.GroupVersionResource, ref.Name)
		}
	}
	return all
}

// change is what a watch has seen.
type change struct {
	// isOfRelease is set for a write to a record or a journal, and phase is that of a journal.
	isOfRelease bool
	phase       release.Phase
}

// watches is safe for concurrent use.
type watches struct {
	background context.Context
	wake       func(resource.Key, change)

	mu   sync.Mutex
	open map[stream]*watching
	of   map[resource.Key][]subscription
}

// watching is one open stream. It is the store of its reflector.
type watching struct {
	*watches
	stop   context.CancelFunc
	isLive atomic.Bool
	// subscribers are by their topic.
	subscribers map[string]sets.Set[resource.Key]
}

func newWatches(ctx context.Context, wake func(resource.Key, change)) *watches {
	return &watches{background: ctx, wake: wake, open: map[stream]*watching{}, of: map[resource.Key][]subscription{}}
}

// subscribe replaces the resource's subscriptions.
func (w *watches) subscribe(key resource.Key, cluster *kube.Cluster, wanted []subscription) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, one := range wanted {
		if w.open[one.stream] == nil {
			w.open[one.stream] = w.start(cluster.Watcher.Resource(one.resource).Namespace(one.namespace))
		}
		subscribers := w.open[one.stream].subscribers
		subscribers[one.topic] = sets.New(key).Union(subscribers[one.topic])
	}
	for _, old := range w.of[key] {
		if !slices.Contains(wanted, old) {
			w.unsubscribe(key, old)
		}
	}
	w.of[key] = wanted
	if len(wanted) == 0 {
		delete(w.of, key)
	}
}

func (w *watches) unsubscribe(key resource.Key, old subscription) {
	open := w.open[old.stream]
	if open == nil {
		return
	}
	if open.subscribers[old.topic].Delete(key).Len() == 0 {
		delete(open.subscribers, old.topic)
	}
	if len(open.subscribers) == 0 {
		open.stop()
		delete(w.open, old.stream)
	}
}

// seesJournals reports whether a decision that is left for the resource's run would be noticed.
func (w *watches) seesJournals(key resource.Key) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.of[key]) > 0 && w.open[w.of[key][0].stream].isLive.Load()
}

func (w *watches) start(client metadata.ResourceInterface) *watching {
	ctx, stop := context.WithCancel(w.background)
	open := &watching{watches: w, stop: stop, subscribers: map[string]sets.Set[resource.Key]{}}
	source := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options meta.ListOptions) (runtime.Object, error) {
			return client.List(ctx, options)
		},
		WatchFuncWithContext: func(ctx context.Context, options meta.ListOptions) (watch.Interface, error) {
			watcher, err := client.Watch(ctx, options)
			open.isLive.Store(err == nil)
			return watcher, err
		},
	}
	go cache.NewReflector(source, &meta.PartialObjectMetadata{}, open, 0).RunWithContext(ctx)
	return open
}

func (w *watching) Add(o any) error    { return w.notice(o, false) }
func (w *watching) Update(o any) error { return w.notice(o, false) }
func (w *watching) Delete(o any) error { return w.notice(o, true) }
func (w *watching) Resync() error      { return nil }

// Replace follows a gap, in which anything may have changed.
func (w *watching) Replace([]any, string) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, subscribers := range w.subscribers {
		for key := range subscribers {
			w.wake(key, change{})
		}
	}
	return nil
}

func (w *watching) notice(o any, isDeleted bool) error {
	changed := o.(*meta.PartialObjectMetadata).ObjectMeta
	w.mu.Lock()
	defer w.mu.Unlock()
	for key := range w.subscribers[changed.Name] {
		w.wake(key, change{})
	}
	hasJournal := journal.HasJournal(changed)
	if !hasJournal && !journal.IsRecord(changed) && !freeze.Is(changed) {
		return nil
	}
	seen := change{isOfRelease: !isDeleted}
	if hasJournal {
		seen.phase = journal.HeadOf(changed).Phase
	}
	for key := range w.subscribers[releaseTopic(changed.Labels["name"])] {
		w.wake(key, seen)
	}
	return nil
}
