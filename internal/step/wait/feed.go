package wait

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	apiwait "k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/internal/util/parallel"
)

// query says what a feed follows.
type query struct {
	apiVersion, kind, namespace string
	labels, fields              string
}

// feed is a live copy of what one query matches. Unlike an informer, it knows when it is out of date,
// which is what keeps a broken connection from becoming a wrong result.
type feed struct {
	// optional is set where a result can do without the feed if it is forbidden.
	optional bool

	objects map[string]meta.Object
	// departed holds the last state of the objects that were deleted while it watched.
	departed map[string]meta.Object
	// The feed is current once it has been listed, for as long as it has no error.
	listed bool
	err    error
	// forbidden is set if it is optional and may not be read. It then counts as current.
	forbidden bool
	// hasWatchedEarly belongs to the feed's own goroutine.
	hasWatchedEarly bool
}

// source is the two requests that a feed makes.
type source struct {
	list  func(context.Context, meta.ListOptions) (runtime.Object, error)
	watch func(context.Context, meta.ListOptions) (watch.Interface, error)
}

// sourceOf reads the kinds that have rules of their own as typed protobuf, which costs both ends far less than JSON.
func sourceOf(ctx context.Context, cluster *kube.Cluster, q query) (source, error) {
	ref := object.Ref{APIVersion: q.apiVersion, Kind: q.kind, Namespace: q.namespace}
	var client rest.Interface
	switch {
	case ref.Is("", "Pod", "Event", "Service", "PersistentVolumeClaim", "ReplicationController"):
		client = cluster.Typed.CoreV1().RESTClient()
	case ref.Is("apps", "Deployment", "StatefulSet", "DaemonSet", "ReplicaSet"):
		client = cluster.Typed.AppsV1().RESTClient()
	case ref.Is("batch", "Job"):
		client = cluster.Typed.BatchV1().RESTClient()
	case ref.Is("discovery.k8s.io", "EndpointSlice"):
		client = cluster.Typed.DiscoveryV1().RESTClient()
	default:
		dynamic, err := cluster.ClientFor(ctx, ref)
		if err != nil {
			return source{}, err
		}
		list := func(ctx context.Context, options meta.ListOptions) (runtime.Object, error) {
			return dynamic.List(ctx, options)
		}
		return source{list, dynamic.Watch}, nil
	}
	// The guess is right for the kinds above.
	resource, _ := apimeta.UnsafeGuessKindToResource(schema.FromAPIVersionAndKind(q.apiVersion, q.kind))
	request := func(options meta.ListOptions) *rest.Request {
		return client.Get().Namespace(q.namespace).Resource(resource.Resource).
			VersionedParams(&options, scheme.ParameterCodec)
	}
	return source{
		list: func(ctx context.Context, options meta.ListOptions) (runtime.Object, error) {
			return request(options).Do(ctx).Get()
		},
		watch: func(ctx context.Context, options meta.ListOptions) (watch.Interface, error) {
			options.Watch = true
			return request(options).Watch(ctx)
		},
	}, nil
}

// follow keeps a feed current until ctx ends. For an account that may list but not watch, that is a poll.
func (o *observer) follow(ctx context.Context, q query, f *feed) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	apiwait.NonSlidingUntilWithContext(ctx, func(ctx context.Context) {
		err := o.listAndWatch(ctx, q, f)
		if !f.optional || !apierrors.IsForbidden(err) {
			o.change(func() { f.err = err })
			return
		}
		o.change(func() {
			f.forbidden = true
			f.listed = true
			f.err = nil
		})
		stop()
	}, time.Second)
}

// listAndWatch returns nil when the watch ends, however it ends: the next list says whether the server is there.
func (o *observer) listAndWatch(ctx context.Context, q query, f *feed) error {
	from, err := sourceOf(ctx, o.cluster, q)
	if err != nil {
		return err
	}
	options := meta.ListOptions{LabelSelector: q.labels, FieldSelector: q.fields}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	early := o.watchEarly(ctx, from, options, f)
	list, err := from.list(ctx, options)
	if err != nil {
		return err
	}
	items, err := apimeta.ExtractList(list)
	if err != nil {
		return err
	}
	o.change(func() {
		f.objects = map[string]meta.Object{}
		for _, item := range items {
			o.put(f, item)
		}
		f.listed = true
		f.err = nil
	})
	options.ResourceVersion, _ = apimeta.NewAccessor().ResourceVersion(list) // every list has one
	if watcher := early(options.ResourceVersion); watcher != nil && o.takeEvents(watcher, f, options.ResourceVersion) {
		return nil
	}
	if watcher, err := from.watch(ctx, options); err == nil {
		o.takeEvents(watcher, f, "")
	}
	return nil
}

// watchEarly opens a feed's first watch beside its list, which saves a round trip. It starts at a version that the run
// has seen before. The function that it returns gives that watch if it has all that follows the list, and else nil.
func (o *observer) watchEarly(
	ctx context.Context, from source, options meta.ListOptions, f *feed,
) func(listed string) watch.Interface {
	if o.seenVersion == "" || f.hasWatchedEarly {
		return func(string) watch.Interface { return nil }
	}
	f.hasWatchedEarly = true
	options.ResourceVersion = o.seenVersion
	open := parallel.Begin(func() (watch.Interface, error) {
		watcher, err := from.watch(ctx, options)
		if err == nil {
			context.AfterFunc(ctx, watcher.Stop)
		}
		return watcher, err
	})
	return func(listed string) watch.Interface {
		// A kind that is stored apart, as events may be, has versions of its own, which may be lower.
		if !isAtOrBefore(o.seenVersion, listed) {
			return nil
		}
		watcher, _ := open() // the ordinary watch follows
		return watcher
	}
}

// isAtOrBefore is false for resource versions that cannot be compared.
func isAtOrBefore(a, b string) bool {
	order, err := resourceversion.CompareResourceVersion(a, b)
	return err == nil && order <= 0
}

// takeEvents follows a watch to its end, and passes over what is no later than the listed version. It reports whether
// the watch has been of use, and so a new list is due.
func (o *observer) takeEvents(watcher watch.Interface, f *feed, listed string) (wasOfUse bool) {
	defer watcher.Stop()
	for event := range watcher.ResultChan() {
		item, isObject := event.Object.(meta.Object)
		if event.Type == watch.Error || !isObject {
			break
		}
		if isAtOrBefore(item.GetResourceVersion(), listed) {
			continue
		}
		wasOfUse = true
		o.change(func() {
			o.put(f, event.Object)
			if event.Type == watch.Deleted {
				f.departed[item.GetName()] = item
				delete(f.objects, item.GetName())
			}
		})
	}
	return wasOfUse
}
