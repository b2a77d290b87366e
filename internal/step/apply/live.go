package apply

import (
	"context"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/util/parallel"
)

// Live is objects as the cluster has them. A key with a nil object is known to be absent.
type Live map[object.Key]manifest.Object

// Get reads one object. It returns nil if the object, or its whole kind, is not there.
func Get(ctx context.Context, cluster *kube.Cluster, ref object.Ref) (manifest.Object, error) {
	client, err := cluster.ClientFor(ctx, ref)
	if apimeta.IsNoMatchError(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	live, err := client.Get(ctx, ref.Name, meta.GetOptions{})
	if err != nil {
		return nil, kube.IgnoreNotFound(err)
	}
	return live, nil
}

// Survey reads objects with few requests. A kind with many of them is read by one list of what Helm manages,
// which says nothing of the objects that it does not return: those have no key in the result.
func Survey(ctx context.Context, cluster *kube.Cluster, refs []object.Ref, namespace string) (Live, error) {
	const worthAList = 4
	kinds := map[object.Ref][]object.Ref{}
	for _, ref := range refs {
		kind := ref
		kind.Name = ""
		kinds[kind] = append(kinds[kind], ref)
	}
	var requests [][]object.Ref
	for _, group := range kinds {
		if len(group) >= worthAList {
			requests = append(requests, group)
			continue
		}
		for _, ref := range group {
			requests = append(requests, []object.Ref{ref})
		}
	}
	live := Live{}
	var mu sync.Mutex
	err := parallel.Each(requests, func(_ int, group []object.Ref) error {
		found, err := read(ctx, cluster, group)
		if err != nil {
			return trouble.About(group[0], namespace, err)
		}
		mu.Lock()
		defer mu.Unlock()
		for _, ref := range group {
			if o, known := found[ref.Name]; known {
				live[ref.Key()] = o
			}
		}
		return nil
	})
	return live, err
}

func read(ctx context.Context, cluster *kube.Cluster, group []object.Ref) (map[string]manifest.Object, error) {
	if len(group) == 1 {
		o, err := Get(ctx, cluster, group[0])
		if apierrors.IsForbidden(err) { // the write that follows names the missing right, beside all the others
			return nil, nil
		}
		return map[string]manifest.Object{group[0].Name: o}, err
	}
	client, err := cluster.ClientFor(ctx, group[0])
	if apimeta.IsNoMatchError(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	list, err := client.List(ctx, meta.ListOptions{LabelSelector: manifest.ManagedBySelector})
	if apierrors.IsForbidden(err) {
		return nil, nil
	} else if err != nil {
		return nil, kube.IgnoreNotFound(err)
	}
	found := map[string]manifest.Object{}
	for i := range list.Items {
		found[list.Items[i].GetName()] = &list.Items[i]
	}
	return found, nil
}

// Of returns the live object, and reads it if the survey left it open.
func (l Live) Of(ctx context.Context, cluster *kube.Cluster, ref object.Ref) (manifest.Object, error) {
	if o, known := l[ref.Key()]; known {
		return o, nil
	}
	return Get(ctx, cluster, ref)
}
