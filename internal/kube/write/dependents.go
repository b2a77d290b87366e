package write

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/belay/belay/internal/kube"
	"github.com/belay/belay/internal/rules/health"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/util/parallel"
)

// deepestOwner bounds the way up from an object to the one that is to be deleted.
const deepestOwner = 8

// Dependents finds the data that the garbage collector would delete along with an object. Nothing lists what an object
// owns, so it lists what can hold data, and follows the owners of each upward. It keeps what it has read, so one serves
// for one plan or one try, and it is safe for concurrent use.
type Dependents struct {
	lists, owners sync.Map
}

// once calls read at most once for a key, however many ask at a time.
func once[T any](known *sync.Map, key any, read func() (T, error)) (T, error) {
	first, _ := known.LoadOrStore(key, sync.OnceValues(read))
	return first.(func() (T, error))()
}

// errHidden means that the account may not read something that could be, or could own, the object's data.
var errHidden = errors.New("this account may not read all that it could own")

// holder is a live object that holds data.
type holder struct {
	object.Ref
	owners []meta.OwnerReference
}

// dataOwnedBy names an object with data that the live one owns, directly or not, or returns "". With throughCustom, it
// looks at all custom resources too, which takes a request for each kind.
func (d *Dependents) dataOwnedBy(
	ctx context.Context, cluster *kube.Cluster, live manifest.Object, throughCustom bool,
) (string, error) {
	catalog, err := once(&d.lists, "catalog", func() (*kube.Catalog, error) {
		return cluster.DiscoverSince(ctx, time.Time{})
	})
	if err != nil {
		return "", err
	}
	kinds := slices.DeleteFunc(catalog.Kinds(), func(kind object.Ref) bool {
		resource, _ := catalog.Find(kind)
		mayHoldData := kind.HoldsData() || throughCustom && mayHoldData(kind)
		return !mayHoldData || !resource.Namespaced && live.GetNamespace() != "" // which only its like can own
	})
	owned := make([]string, len(kinds))
	var someAreHidden atomic.Bool
	err = parallel.Each(kinds, func(i int, kind object.Ref) error {
		kind.Namespace = live.GetNamespace()
		holders, err := once(&d.lists, kind, func() ([]holder, error) { return listHolders(ctx, cluster, kind) })
		for _, one := range holders {
			isOwned, traceErr := d.leadsTo(ctx, cluster, one.Namespace, one.owners, live.GetUID(), deepestOwner)
			if isOwned {
				owned[i] = one.Label(live.GetNamespace())
				return nil
			}
			err = cmp.Or(err, traceErr)
		}
		if errors.Is(err, errHidden) { // which must not stand in for an outage in another list
			someAreHidden.Store(true)
			return nil
		}
		return err
	})
	if first := slices.Max(append(owned, "")); first != "" {
		return first, nil
	}
	if err == nil && someAreHidden.Load() {
		return "", errHidden
	}
	return "", err
}

// mayHoldData reports whether the object is a custom resource of which nothing says that it holds none.
func mayHoldData(ref object.Ref) bool { return health.IsCustom(ref) && !manifest.IsStateless(ref) }

// listHolders lists the objects of one kind that hold data and have an owner.
func listHolders(ctx context.Context, cluster *kube.Cluster, kind object.Ref) (holders []holder, _ error) {
	resource, err := cluster.Resolve(ctx, kind)
	if err != nil {
		return nil, err
	}
	list, err := cluster.Metadata.Resource(resource.GroupVersionResource).Namespace(kind.Namespace).
		List(ctx, meta.ListOptions{})
	switch {
	case err == nil:
	case kind.HoldsData() && apierrors.IsForbidden(err):
		return nil, errHidden
	case kind.HoldsData(), trouble.Classify(err).ErrorCode.OfTheCluster():
		return nil, err
	default: // few accounts may list every custom kind, and some kinds cannot be listed at all
		return nil, nil
	}
	for _, item := range list.Items {
		if len(item.OwnerReferences) > 0 && (kind.HoldsData() || manifest.OperatorFinalizer(item.Finalizers) != "") {
			ref := object.Ref{APIVersion: kind.APIVersion, Kind: kind.Kind, Namespace: item.Namespace, Name: item.Name}
			holders = append(holders, holder{ref, item.OwnerReferences})
		}
	}
	return holders, nil
}

// leadsTo reports whether the wanted object is among some owners, or above them.
func (d *Dependents) leadsTo(
	ctx context.Context, cluster *kube.Cluster, namespace string, owners []meta.OwnerReference, wanted types.UID,
	depth int,
) (found bool, err error) {
	for _, owner := range owners {
		ref := object.Ref{APIVersion: owner.APIVersion, Kind: owner.Kind, Namespace: namespace, Name: owner.Name}
		if ref.IsTask() { // the claim of a Pod or a Job is its scratch space, and goes with it as a matter of course
			continue
		}
		if owner.UID == wanted {
			return true, nil
		}
		if depth == 0 {
			continue
		}
		above, readErr := once(&d.owners, owner.UID, func() ([]meta.OwnerReference, error) {
			return ownersOf(ctx, cluster, ref, owner.UID)
		})
		found, traceErr := d.leadsTo(ctx, cluster, namespace, above, wanted, depth-1)
		if found {
			return true, nil
		}
		err = cmp.Or(err, readErr, traceErr)
	}
	return false, err
}

func ownersOf(
	ctx context.Context, cluster *kube.Cluster, ref object.Ref, uid types.UID,
) ([]meta.OwnerReference, error) {
	live, err := cluster.GetAnyVersion(ctx, ref)
	switch {
	case err != nil && !trouble.Classify(err).ErrorCode.OfTheCluster():
		return nil, errHidden
	case live == nil || live.GetUID() != uid:
		return nil, err
	default:
		return live.GetOwnerReferences(), nil
	}
}
