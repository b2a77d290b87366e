package apply

import (
	"context"
	"slices"
	"time"

	apiwait "k8s.io/apimachinery/pkg/util/wait"

	"github.com/belay/belay/internal/kube/write"
	"github.com/belay/belay/internal/rules/manifest"
	"github.com/belay/belay/internal/rules/object"
	"github.com/belay/belay/internal/rules/trouble"
	"github.com/belay/belay/internal/util/parallel"
	"github.com/belay/belay/internal/util/text"
)

// establishTimeout is how long one try waits for a CRD. After that, the step's own retries take over and show the
// cause.
const establishTimeout = 5 * time.Second

// CRDsInput is the objects of a chart's crds/ that need a write.
type CRDsInput struct {
	Applier write.Applier
	CRDs    []manifest.Object
	// LeftOut are those that a person has skipped.
	LeftOut []object.Ref
}

// CRDs writes the objects, and waits until the cluster serves their kinds. It returns what it did, in a few words.
func CRDs(ctx context.Context, in CRDsInput) (detail string, _ error) {
	leftOut := object.SetOf(in.LeftOut)
	isLeftOut := func(crd manifest.Object) bool { return leftOut[manifest.RefOf(crd).Key()] }
	crds := slices.DeleteFunc(slices.Clone(in.CRDs), isLeftOut)
	err := parallel.Each(crds, func(_ int, crd manifest.Object) error {
		return in.Applier.About(manifest.RefOf(crd), applyCRD(ctx, in.Applier, crd))
	})
	return text.Count(len(crds), "CRD") + " applied" + leftOutDetail(in.LeftOut), err
}

func applyCRD(ctx context.Context, applier write.Applier, crd manifest.Object) error {
	ref := manifest.RefOf(crd)
	live, err := applier.Cluster.Get(ctx, ref)
	if err != nil {
		return err
	}
	if live != nil && applier.IsAnotherReleases(live) { // which has made it since the plan
		applier.Note(ref, "left as it is, since it belongs to the release %s", manifest.Owner(live))
		return nil
	}
	live, err = applier.Apply(ctx, crd, live)
	if err != nil || !ref.IsCRD() || isEstablished(live) {
		return err
	}
	deadline := time.Now().Add(establishTimeout)
	return apiwait.PollUntilContextCancel(ctx, 100*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		live, err := applier.Cluster.Get(ctx, ref)
		switch {
		case err != nil:
			return false, err
		case live != nil && isEstablished(live):
			return true, nil
		case live == nil, time.Now().After(deadline):
			return false, trouble.NotServed("the cluster has not established it")
		default:
			return false, nil
		}
	})
}

func isEstablished(crd manifest.Object) bool { return manifest.HasCondition(crd, "Established") }
